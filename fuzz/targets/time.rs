//! Checks that a parsed time equals the float of the same text, and round-trips through text and JSON.

#![no_main]

use imminent_core::Time;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(time) = text.parse::<Time>() else { return };
    let float: f64 = text.parse().expect("every time is a float too");
    if time > Time::MAX {
        return assert!(float > 1.8e10);
    }
    assert!((time.as_f64() - float).abs() <= 0.5e-9 + float * 1e-15);
    assert_eq!(time.to_string().parse(), Ok(time));
    assert_eq!(serde_json::from_str::<Time>(&serde_json::to_string(&time).unwrap()).unwrap(), time);
});
