//! Waiting for the first of several futures.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;

use imminent::fail;

/// The output of [`first_of`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Either<A, B> {
    /// The first argument completed.
    First(A),
    /// The second argument completed.
    Second(B),
}

/// Waits until one of two futures completes, and cancels the other. If both are ready, `first` wins.
pub async fn first_of<A: Future, B: Future>(first: A, second: B) -> Either<A::Output, B::Output> {
    let (mut first, mut second) = (pin!(first), pin!(second));
    poll_fn(|task| match first.as_mut().poll(task) {
        Poll::Ready(output) => Poll::Ready(Either::First(output)),
        Poll::Pending => second.as_mut().poll(task).map(Either::Second),
    })
    .await
}

/// Waits until one of `futures` completes, cancels the others, and returns its index and its output. Of several that
/// are ready, the lowest index wins. The run fails if there are none.
///
/// It allocates one list for the futures. Put an `async` block in `Box::pin` to make it `Unpin`.
pub async fn first_of_all<F: Future + Unpin>(futures: impl IntoIterator<Item = F>) -> (usize, F::Output) {
    let mut futures = Vec::from_iter(futures);
    if futures.is_empty() {
        fail!("`first_of_all` needs at least one future");
    }
    poll_fn(|task| {
        for (index, future) in futures.iter_mut().enumerate() {
            if let Poll::Ready(output) = Pin::new(future).poll(task) {
                return Poll::Ready((index, output));
            }
        }
        Poll::Pending
    })
    .await
}
