//! The preemption policy.

/// Returns the holder that a request with the key `request` preempts: the one with the largest key, if that is larger
/// than `request`. Of holders with equal keys, it is the first.
///
/// # Errors
/// Returns the first error of `is_less`, which compares two keys.
pub fn select_victim<K, H, E>(
    holders: impl IntoIterator<Item = (K, H)>,
    request: &K,
    is_less: impl Fn(&K, &K) -> Result<bool, E>,
) -> Result<Option<H>, E> {
    let mut holders = holders.into_iter();
    let Some(mut victim) = holders.next() else { return Ok(None) };
    for holder in holders {
        if is_less(&victim.0, &holder.0)? {
            victim = holder;
        }
    }
    Ok(is_less(request, &victim.0)?.then_some(victim.1))
}
