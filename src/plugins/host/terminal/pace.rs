//! Measures a slow link, and says how fast it may be written to.
//!
//! Between here and a remote terminal lie buffers of hundreds of kilobytes, so a write that has
//! returned says nothing. A device-attributes query behind a frame does: its answer is late by the
//! time that the frame took to pass.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub const PROBE: &[u8] = b"\x1b[c";

/// How much of the link's time a frame may take, and so how long a key may wait behind one.
const SLICE: Duration = Duration::from_millis(40);
/// About what SSH adds to each write. A write no larger measures the bare round trip.
const WRAPPING: usize = 64;
/// A smaller write says too little about the link's speed.
const TELLING: usize = 128;
/// Small writes carry a query no more often than this.
const REST: Duration = Duration::from_secs(1);
/// A delay under this is lost in the noise.
const NOISE: Duration = Duration::from_millis(8);
/// Writing pauses once an answer is this late.
const LATE: Duration = Duration::from_millis(250);
/// A terminal that says nothing for this long is not waited for, until it speaks again.
pub const SILENCE: Duration = Duration::from_millis(1500);
/// In bytes a second.
const FIRST_RATE: f64 = 6000.0;
const LEAST_RATE: f64 = 2000.0;
/// Frames stay large enough to measure by, so that one hiccup does not slow a link for good.
const LEAST_BUDGET: usize = 2 * TELLING;
const SAMPLES: usize = 8;

#[derive(Default)]
pub struct Pace {
    /// The queries under way, each with the size of the write that it ended.
    unanswered: VecDeque<(Instant, usize)>,
    asked: Option<Instant>,
    written: Option<(Instant, usize)>,
    /// Recent round trips. The least is the link's own.
    trips: VecDeque<Duration>,
    /// Recent rates. Each errs on the low side, so the greatest is the best guess.
    rates: VecDeque<f64>,
    /// How many bytes of an answer the input has ended with.
    matched: usize,
}

impl Pace {
    /// Takes note of a write, and returns whether [`PROBE`] is to go with it.
    pub fn write(&mut self, size: usize, now: Instant) -> bool {
        let wait_until_settled =
            self.unanswered.is_empty() && self.asked.is_none_or(|at| now >= at + REST);
        let asks =
            !self.is_silent(now) && (size >= TELLING || (wait_until_settled && size <= WRAPPING));
        self.written = Some((now, size));
        if asks {
            self.unanswered.push_back((now, size));
            self.asked = Some(now);
        }
        asks
    }

    /// Takes the answers out of `input`. One that is split between reads is left to the decoder.
    pub fn read(&mut self, input: &[u8], now: Instant) -> Vec<u8> {
        let mut keys = Vec::with_capacity(input.len());
        for &byte in input {
            keys.push(byte);
            self.matched = match (self.matched, byte) {
                (_, 0x1b) => 1,
                (1, b'[') | (2, b'?') | (3.., b'0'..=b'9' | b';') => self.matched + 1,
                (length @ 4.., b'c') => {
                    keys.truncate(keys.len().checked_sub(length + 1).unwrap_or(keys.len()));
                    self.on_answer(now);
                    0
                }
                _ => 0,
            };
        }
        keys
    }

    /// Until when the link is taken, unless an answer comes first.
    pub fn busy_until(&self, now: Instant) -> Option<Instant> {
        let (written, size) = self.written.filter(|_| !self.is_silent(now))?;
        if let (Some((asked, _)), Some(trip)) = (self.unanswered.front(), self.trip())
            && now > *asked + trip + LATE
        {
            return self.answers_due(now);
        }
        let passed = written + Duration::from_secs_f64((size + WRAPPING) as f64 / self.rate());
        (passed > now).then_some(passed)
    }

    /// Until when answers are worth waiting for. One that came later would reach the user's shell.
    pub fn answers_due(&self, now: Instant) -> Option<Instant> {
        self.unanswered.front().map(|(asked, _)| *asked + SILENCE).filter(|due| *due > now)
    }

    /// How many bytes the next frame should keep to.
    pub fn budget(&self, now: Instant) -> usize {
        let slice = (self.rate() * SLICE.as_secs_f64()) as usize;
        if self.is_silent(now) { usize::MAX } else { slice.max(LEAST_BUDGET) }
    }

    fn on_answer(&mut self, now: Instant) {
        let Some((asked, size)) = self.unanswered.pop_front() else { return };
        if self.written.is_some_and(|(written, _)| written == asked) {
            self.written = None;
        }
        let took = now - asked;
        if size <= WRAPPING || self.trip().is_none_or(|trip| took < trip) {
            remember(&mut self.trips, took);
        } else if let Some(trip) = self.trip() {
            let delay = (took - trip).max(NOISE);
            if delay > SLICE * 2 {
                // The link is slower than was thought.
                self.rates.clear();
            }
            remember(&mut self.rates, (size - WRAPPING) as f64 / delay.as_secs_f64());
        }
    }

    fn is_silent(&self, now: Instant) -> bool {
        !self.unanswered.is_empty() && self.answers_due(now).is_none()
    }

    fn trip(&self) -> Option<Duration> {
        self.trips.iter().copied().min()
    }

    fn rate(&self) -> f64 {
        self.rates.iter().copied().reduce(f64::max).unwrap_or(FIRST_RATE).max(LEAST_RATE)
    }
}

fn remember<T>(samples: &mut VecDeque<T>, sample: T) {
    if samples.len() == SAMPLES {
        samples.pop_front();
    }
    samples.push_back(sample);
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANSWER: &[u8] = b"\x1b[?62;22c";
    const TRIP: Duration = Duration::from_millis(200);

    /// Writes as much as it is allowed for ten seconds, over a link of `rate` bytes a second.
    /// Returns the bytes written, and the longest that the link was behind.
    fn flood(rate: f64) -> (usize, Duration) {
        let (mut pace, start) = (Pace::default(), Instant::now());
        let (mut answers, mut free) = (VecDeque::new(), start);
        let (mut total, mut worst) = (0, Duration::ZERO);
        for tick in 0..10_000 {
            let now = start + Duration::from_millis(tick);
            while answers.pop_front_if(|due| *due <= now).is_some() {
                pace.read(ANSWER, now);
            }
            if pace.busy_until(now).is_none() {
                let size = if tick == 0 { 0 } else { pace.budget(now) + 40 };
                free = free.max(now) + Duration::from_secs_f64((size + 44) as f64 / rate);
                answers.extend(pace.write(size, now).then_some(free + TRIP));
                (total, worst) = (total + size, worst.max(free - now));
            }
        }
        (total, worst)
    }

    #[test]
    fn a_link_is_kept_in_use_and_never_far_behind() {
        for rate in [8e3, 64e3, 1e6] {
            let (total, worst) = flood(rate);
            assert!(total as f64 > rate * 5.0, "{total} bytes at {rate}");
            assert!(worst < SLICE * 2, "{worst:?} behind at {rate}");
        }
    }

    #[test]
    fn after_a_hiccup_the_link_is_still_measured() {
        let (mut pace, mut now) = (Pace::default(), Instant::now());
        let mut rate_after = |took| {
            // Lines seldom fill a frame to the brim.
            assert!(pace.write(pace.budget(now) * 3 / 4, now));
            now += took;
            pace.read(ANSWER, now);
            pace.rate()
        };
        let rates = [TRIP, TRIP * 5, TRIP].map(&mut rate_after);
        assert!(rates[1] < FIRST_RATE && FIRST_RATE < rates[2], "{rates:?}");
    }

    #[test]
    fn a_terminal_that_never_answers_is_neither_waited_for_nor_asked_again() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        assert!(pace.write(0, start));
        let later = start + SILENCE;
        assert!(!pace.write(100_000, later));
        assert_eq!((pace.busy_until(later), pace.budget(later)), (None, usize::MAX));
    }

    #[test]
    fn answers_are_taken_from_among_keys_and_count_when_split() {
        let (mut pace, now) = (Pace::default(), Instant::now());
        assert!(pace.write(TELLING, now) && pace.write(TELLING, now));
        assert_eq!(pace.read(b"a\x1b[?6cc\x1b[A\x1b[?", now), b"ac\x1b[A\x1b[?");
        assert!(pace.answers_due(now).is_some());
        assert_eq!(pace.read(b"6c", now), b"6c");
        assert_eq!(pace.answers_due(now), None);
    }
}
