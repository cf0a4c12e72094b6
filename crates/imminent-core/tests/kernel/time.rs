//! Exact arithmetic, parsing and formatting of `Time`.

use imminent::{Time, TimeError};
use proptest::prelude::*;

fn parse_ticks(text: &str) -> u64 {
    text.parse::<Time>().unwrap().ticks()
}

#[test]
fn floats_round_to_the_nearest_tick_but_never_to_zero() {
    assert_eq!(Time::new(0.1).ticks(), 100_000_000);
    assert_eq!(Time::new(2.0 / 3.0).ticks(), 666_666_667);
    assert_eq!(Time::new(1e-300), Time::TICK);
    assert_eq!(Time::new(-0.0), Time::ZERO);
    assert_eq!(Time::new(17e9 + 0.25).ticks(), 17_000_000_000_250_000_000);
    assert_eq!(Time::new(f64::INFINITY), Time::INFINITY);
    assert_eq!(Time::try_new(-1.5), Err(TimeError::Negative("-1.5".into())));
    assert_eq!(Time::try_new(f64::NAN), Err(TimeError::NotANumber("NaN".into())));
}

#[test]
fn decimals_are_parsed_without_a_float() {
    assert_eq!(parse_ticks("18000000000.000000001"), 18_000_000_000_000_000_001);
    assert_eq!(["1.5e3", "+15E2", "1500.", "0.0015e+6"].map(parse_ticks), [1_500_000_000_000; 4]);
    assert_eq!([".0000000014", "0.0000000015", "-0.0", "0e99999"].map(parse_ticks), [1, 2, 0, 0]);
    assert_eq!("inf".parse(), Ok(Time::INFINITY));
    assert_eq!("1e400".parse(), Ok(Time::new(1e300)));
    assert!(matches!("1e-12".parse::<Time>(), Err(TimeError::BelowOneTick(_))));
    assert!(matches!("-1e-12".parse::<Time>(), Err(TimeError::Negative(_))));
    for text in ["", ".", "e5", "1e", "1.2.3", "nan", "1,5", "--1", " 1"] {
        assert!(matches!(text.parse::<Time>(), Err(TimeError::NotANumber(_))), "{text}");
    }
}

#[test]
fn times_print_as_their_shortest_decimal() {
    let times = [Time::ZERO, Time::TICK, Time::whole(100), Time::new(2.5), Time::MAX, Time::INFINITY];
    assert_eq!(
        times.map(|time| time.to_string()),
        ["0", "0.000000001", "100", "2.5", "18446744073.709551613", "inf"]
    );
    assert_eq!(format!("{:>5}|{:<5}|", Time::new(2.5), Time::INFINITY), "  2.5|inf  |");
}

#[test]
fn a_finite_time_never_becomes_infinite_or_wraps_around() {
    let out_of_range = Time::MAX + Time::whole(1);
    assert!(out_of_range > Time::MAX && out_of_range.is_finite());
    assert_eq!(
        [
            out_of_range + out_of_range,
            out_of_range * 9,
            out_of_range - Time::whole(5),
            out_of_range / 2,
            Time::whole(u64::MAX)
        ],
        [out_of_range; 5]
    );
    assert_eq!(
        [Time::INFINITY + out_of_range, Time::INFINITY - out_of_range, Time::INFINITY * 2],
        [Time::INFINITY; 3]
    );
    assert_eq!(Time::TICK.checked_sub(Time::whole(1)), None);
    assert_eq!(Time::whole(2) / 3, Time::new(2.0 / 3.0));
}

#[test]
#[should_panic(expected = "a time cannot be negative, but 2 was taken from 1")]
fn outside_a_simulation_a_negative_time_is_a_panic() {
    let _ = Time::whole(1) - Time::whole(2);
}

proptest! {
    #![proptest_config(crate::properties::create_config(5000))]

    #[test]
    fn a_time_round_trips_through_text_and_json(ticks: u64, dropped_digits in 0..19_u32, shift in 0..64) {
        let scale = 10_u64.pow(dropped_digits);
        let time = Time::from_ticks((ticks >> shift) / scale * scale);
        prop_assert_eq!(time.to_string().parse(), Ok(time));
        prop_assert_eq!(serde_json::from_str::<Time>(&serde_json::to_string(&time)?)?, time);
    }
}

#[test]
fn a_product_with_a_float_is_the_nearest_tick() {
    assert_eq!(Time::new(2.5) * 0.1, Time::new(0.25));
    assert_eq!(Time::from_ticks(u64::MAX / 2) * 1.0, Time::from_ticks(u64::MAX / 2));
    assert_eq!(Time::from_ticks((1 << 60) + 4) * 1.25, Time::from_ticks((5 << 58) + 5));
    assert_eq!(
        [1e-30, 0.0, f64::INFINITY].map(|factor| Time::whole(1) * factor),
        [Time::TICK, Time::ZERO, Time::INFINITY]
    );
    assert!(Time::MAX * 1e300 > Time::MAX && (Time::MAX * 1e300).is_finite());
}
