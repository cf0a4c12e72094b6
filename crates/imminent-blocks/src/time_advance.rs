use imminent::Time;

/// Returns the time advance of a block that only responds to input: 0 if `has_output`, and otherwise infinity.
#[inline]
pub fn zero_if(has_output: bool) -> Time {
    if has_output { Time::ZERO } else { Time::INFINITY }
}

/// Returns `event_time - now` in fewer instructions. The clock reading `now` must not be after `event_time`.
#[inline(always)]
pub fn compute_time_left(event_time: Time, now: Time) -> Time {
    debug_assert!(now <= event_time);
    if event_time > Time::MAX { event_time } else { event_time.since(now) }
}
