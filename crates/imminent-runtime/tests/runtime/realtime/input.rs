use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use imminent_config::input::Events;
use imminent_runtime::realtime::{InputCounts, SendError};

use super::*;

#[derive(Clone, Default)]
struct SharedBuffer(Arc<Mutex<Vec<u8>>>);

impl Write for SharedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn an_idle_model_waits_and_wakes_for_each_input() {
    let ((mut simulation, port), mut real_time) = (create_mixer(Time::INFINITY), RealTime::new(Speed::ONE));
    let (input, (reply_sender, replies)) = (real_time.input(&simulation), mpsc::channel());
    // Each is sent only when the one before it has been answered.
    let sender = thread::spawn(move || {
        Vec::from_iter(
            (0..20).map(|number| input.send(port, f64::from(number)).map(|()| replies.recv().unwrap())),
        )
    });
    let ended = real_time.run_with(&mut simulation, Time::INFINITY, &mut |step: &Step| {
        step.outputs()
            .for_each(|echo| reply_sender.send(*echo.message.downcast_ref::<f64>().unwrap()).unwrap());
    });
    assert_eq!(ended.unwrap(), StopReason::NoPendingEvents);
    assert_eq!(sender.join().unwrap(), Vec::from_iter((0..20).map(|number| Ok(f64::from(number)))));
}

#[test]
fn input_is_timestamped_after_the_last_instant_and_after_overdue_steps() {
    let ((mut real_time, clock), (mut simulation, port)) =
        (create_fake_driver(1.0), create_mixer(Time::whole(1)));
    let (input, mut rows) = (real_time.input(&simulation), Vec::new());
    let mut observer = |step: &Step| {
        record_outputs(&mut rows, step);
        if step.time() == Time::whole(1) {
            [9.0, 8.0].into_iter().for_each(|number| input.send(port, number).unwrap());
        } else if step.time() == Time::whole(2) {
            clock.advance(from_millis(1500));
            input.send(port, 7.0).unwrap();
        }
    };
    real_time.run_with(&mut simulation, Time::whole(4), &mut observer).unwrap();
    let times = Vec::from_iter(rows.iter().map(|row| row.0.to_string()));
    assert_eq!(times, ["1", "1.000000001", "1.000000002", "2", "3", "3.5", "4"]);
    assert_eq!([&rows[1].1, &rows[2].1, &rows[5].1], ["9.0", "8.0", "7.0"]);
}

#[test]
fn a_recording_replays_to_the_same_outputs() {
    let ((mut simulation, port), recording) = (create_mixer(Time::new(0.001)), SharedBuffer::default());
    let (mut real_time, mut live, mut replayed) = (RealTime::new(Speed::ONE), Vec::new(), Vec::new());
    real_time.record(recording.clone()).unwrap();
    for sender in 1..=3 {
        let input = real_time.input(&simulation);
        input.send_lines(&b"text =1+1, \"so\"\ntext \" 7 \"\n"[..]).unwrap();
        thread::spawn(move || (0..300).try_for_each(|n| input.send(port, -f64::from(n) / f64::from(sender))));
    }
    let until = Time::new(0.2);
    real_time.run_with(&mut simulation, until, &mut |step: &Step| record_outputs(&mut live, step)).unwrap();

    let mut replay_simulation = create_mixer(Time::new(0.001)).0;
    let events =
        Events::parse(&recording.0.lock().unwrap(), &replay_simulation.interface().inputs, None).unwrap();
    assert_eq!(events.iter().len() as u64, real_time.report().inputs.delivered);
    events.inject(&mut replay_simulation).unwrap();
    replay_simulation.run_until_with(until, &mut |step: &Step| record_outputs(&mut replayed, step)).unwrap();
    assert_eq!(live, replayed);
}

#[test]
fn invalid_lines_are_counted_and_reported_and_the_rest_are_delivered() {
    let ((mut real_time, _), mut simulation) = (create_fake_driver(1.0), create_mixer(Time::INFINITY).0);
    let (sender, receiver) = mpsc::channel();
    real_time.on_rejection(move |reason| sender.send(reason.to_owned()).unwrap());
    let start = &b"\xef\xbb\xbfnumber 1\r\n\nnumber,2.5\nnumber x\nlevel 1\n\xff\ntext "[..];
    let stream = start.chain(io::repeat(b'a').take(10_000_000)).chain(&b"\n  number\t3"[..]);
    real_time.input(&simulation).send_lines(io::BufReader::new(stream)).unwrap();

    let mut rows = Vec::new();
    real_time
        .run_with(&mut simulation, Time::INFINITY, &mut |step: &Step| record_outputs(&mut rows, step))
        .unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.1)), ["1.0", "2.5", "3.0"]);
    let counts = InputCounts { delivered: 3, malformed: 3, oversized: 1, ..InputCounts::default() };
    assert_eq!(real_time.report().inputs, counts);
    let expected_reasons = [
        "`number` takes numbers, not `x`",
        "there is no input `level`; the model has `number`, `text`",
        "a message is not UTF-8 text",
        "a message has more than 65536 bytes",
    ];
    assert_eq!(Vec::from_iter(receiver.try_iter()), expected_reasons);
}

#[test]
fn overflow_is_dropped_and_counted_unless_the_sender_blocks() {
    let ((mut real_time, _), (mut simulation, port)) =
        (create_fake_driver(1.0), create_mixer(Time::INFINITY));
    let input = real_time.input(&simulation);
    let accepted_count = (0..200_000).filter(|_| input.offer_text(port.id(), b"1").is_ok()).count() as u64;
    assert!((100_000..140_000).contains(&accepted_count));
    thread::spawn(move || (0..1000).try_for_each(|_| input.send(port, 2.0)));
    real_time.run(&mut simulation, Time::INFINITY).unwrap();
    let counts = InputCounts {
        delivered: accepted_count + 1000,
        dropped: 200_000 - accepted_count,
        ..InputCounts::default()
    };
    assert_eq!(real_time.report().inputs, counts);
}

#[test]
fn send_fails_for_a_wrong_type_and_after_the_run() {
    let ((real_time, _), (simulation, port)) = (create_fake_driver(1.0), create_mixer(Time::INFINITY));
    let input = real_time.input(&simulation);
    assert_eq!(
        input.send_any(port.id(), Box::new(1_u8)).unwrap_err().to_string(),
        "`number` takes f64, not u8"
    );
    drop(real_time);
    assert_eq!(input.send(port, 1.0), Err(SendError::Closed));
}
