//! The output of a block that responds in zero time.

use std::fmt;

use imminent::{Deferral, Message, Sender, Time};

use crate::abbreviate::abbreviate;
use crate::time_advance::zero_if;

/// The messages that a block sends in its next step. They precede any input that it has yet to process.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct PendingOutput<T>(Vec<T>);

impl<T> Default for PendingOutput<T> {
    fn default() -> Self {
        PendingOutput(Vec::new())
    }
}

impl<T: Message> PendingOutput<T> {
    #[inline(always)]
    pub fn push(&mut self, message: T) {
        self.0.push(message);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the time advance of a block that has no timed events.
    #[inline(always)]
    pub fn get_time_advance(&self, has_unprocessed_input: bool) -> Time {
        zero_if(!self.is_empty() || has_unprocessed_input)
    }

    /// Returns the deferral of a block that processes its input in the dispatch phase.
    #[inline(always)]
    pub fn get_deferral(&self) -> Deferral {
        if self.is_empty() { Deferral::Dispatch } else { Deferral::None }
    }

    #[inline(always)]
    pub fn send(&self, output: &Sender<'_, T>) {
        match &self.0[..] {
            [message] => output.send(message.clone()),
            messages => output.send_all(messages.iter().cloned()),
        }
    }

    /// Removes the messages in the internal transition that follows `send`. Returns whether there were any.
    #[inline(always)]
    pub fn remove_sent(&mut self) -> bool {
        let has_sent = !self.is_empty();
        while self.0.pop().is_some() {}
        has_sent
    }
}

impl<T: fmt::Debug> fmt::Debug for PendingOutput<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        abbreviate(self.0.len(), &self.0).fmt(f)
    }
}
