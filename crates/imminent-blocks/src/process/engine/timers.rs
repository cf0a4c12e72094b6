//! A future event list whose entries need no record of their own.

use imminent::Time;

use super::{ProcessKey, Task, TaskId};
use crate::process::generic::EventQueue;

/// Identifies an entry of a [`TimerQueue`].
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub time: Time,
    pub task: Option<TaskId>,
    /// It counts from 1.
    pub sequence: u64,
}

pub struct TimerQueue {
    /// It is `None` only if `later` is empty. It is inline to avoid two dependent loads in each switch.
    first_task: Option<Task>,
    /// It is infinite if there is no timer.
    first_time: Time,
    first_sequence: u64,
    later: EventQueue<Time, Task>,
    /// The time and the sequence number of the latest timer that [`fire`](Self::fire) has removed.
    last_fired: (Time, u64),
}

impl Default for TimerQueue {
    fn default() -> TimerQueue {
        TimerQueue {
            first_task: None,
            first_time: Time::INFINITY,
            first_sequence: 0,
            later: EventQueue::default(),
            last_fired: (Time::ZERO, 0),
        }
    }
}

impl TimerQueue {
    /// Returns the sequence number of the next timer that is added.
    #[inline(always)]
    pub fn get_next_sequence(&self) -> u64 {
        self.later.get_next_sequence()
    }

    #[inline(always)]
    pub fn add(&mut self, time: Time, task: Task) -> Timer {
        let timer = Timer { time, task: Some(task.get_id()), sequence: self.get_next_sequence() };
        match self.first_task {
            Some(_) => self.add_to_nonempty(time, task),
            None => {
                let sequence = self.later.create_sequence();
                self.replace_first((time, sequence, task));
            }
        }
        timer
    }

    #[inline(never)]
    fn add_to_nonempty(&mut self, time: Time, task: Task) {
        if time >= self.first_time {
            self.later.push(time, task);
            return;
        }
        let (second_time, second_sequence, sequence) =
            (self.first_time, self.first_sequence, self.later.create_sequence());
        if let Some(second) = self.replace_first((time, sequence, task)) {
            self.later.restore_first(second_time, second_sequence, second);
        }
    }

    /// Returns whether a timer has fired. That is not known of a hold that has ended in a shortcut.
    #[inline(always)]
    pub fn has_fired(&self, timer: &Timer) -> bool {
        (timer.time, timer.sequence) <= self.last_fired
    }

    /// Removes a timer, which must not have fired.
    pub fn cancel(&mut self, timer: &Timer) {
        match timer.sequence == self.first_sequence {
            true => drop(self.pop()),
            false => self.later.cancel(timer.time, timer.sequence),
        }
    }

    /// Returns the time of the next timer, or infinity.
    #[inline(always)]
    pub fn get_next_time(&self) -> Time {
        self.first_time
    }

    /// Removes the next timer, and returns its task.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Task> {
        match self.later.pop() {
            Some(second) => self.replace_first(second),
            None => {
                self.first_time = Time::INFINITY;
                self.first_task.take()
            }
        }
    }

    #[inline(always)]
    fn replace_first(&mut self, (time, sequence, task): (Time, u64, Task)) -> Option<Task> {
        (self.first_time, self.first_sequence) = (time, sequence);
        self.first_task.replace(task)
    }

    /// Removes the next timer if it is due at `now`, and returns its task.
    #[inline(always)]
    pub fn fire(&mut self, now: Time) -> Option<Task> {
        if self.first_time > now {
            return None;
        }
        self.last_fired = (self.first_time, self.first_sequence);
        self.pop()
    }

    /// Adds a timer for `task` that is not earlier than the next one, removes that, and stores its task in `task`.
    /// The queue must not be empty.
    #[inline(always)]
    pub fn exchange(&mut self, time: Time, task: &mut Option<Task>) {
        std::mem::swap(&mut self.first_task, task);
        if self.later.peek().is_none_or(|(&second_time, _)| time < second_time) {
            (self.first_time, self.first_sequence) = (time, self.later.create_sequence());
        } else if let Some(added) = self.first_task.take() {
            let second = self.later.replace_first(time, added);
            self.replace_first(second);
        }
    }

    /// Returns the process and the time of each timer.
    pub fn iter(&self) -> impl Iterator<Item = (ProcessKey, Time)> {
        let later = self.later.iter().map(|(&time, _, task)| (task.get_key(), time));
        self.first_task.iter().map(|task| (task.get_key(), self.first_time)).chain(later)
    }
}
