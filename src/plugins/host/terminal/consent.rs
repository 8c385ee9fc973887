//! What the user has just asked for with a key or a paste. A host may have each such thing done once.

use std::time::{Duration, Instant};

use super::input_watch::Seen;
use crate::seams::terminal::{ImageSource, dropped_images};

/// Long enough for a key to reach a host over a slow link, and for its request to come back.
const LASTS: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Consent {
    /// The host is on another machine, and so has none of the user's rights on this one.
    is_far: bool,
    /// Counts the hosts that have had the terminal.
    pub host_number: u64,
    last_key: Option<Instant>,
    images: Vec<(ImageSource, Instant)>,
}

impl Consent {
    /// What the user asked of one host is no permission for the next.
    pub fn begin_host(&mut self, is_far: bool) {
        *self = Self { is_far, host_number: self.host_number + 1, ..Self::default() };
    }

    pub fn note(&mut self, seen: &Seen, now: Instant) {
        self.images.retain(|(_, asked)| now < *asked + LASTS);
        match seen {
            Seen::Key => {}
            Seen::ImageKey => self.images.push((ImageSource::Clipboard, now)),
            Seen::Paste(text) => {
                let paths = dropped_images(text).into_iter();
                self.images.extend(paths.map(|path| (ImageSource::Dropped(path), now)));
            }
            Seen::ClipboardPacket(_) | Seen::StatusReport | Seen::Answer(_) => return,
        }
        self.last_key = Some(now);
    }

    /// For the editor, suspending and tmux's buffer, which any key may stand for.
    pub fn take_for_handover(&mut self, now: Instant) -> bool {
        !self.is_far || self.take_key(now)
    }

    pub fn take_for_image(&mut self, source: &ImageSource, now: Instant) -> bool {
        let is_it = |(asked, at): &(ImageSource, Instant)| asked == source && now < *at + LASTS;
        if let Some(index) = self.images.iter().position(is_it) {
            self.images.remove(index);
            return true;
        }
        // Only a host on this machine is believed when it says that another key meant the same.
        !self.is_far && *source == ImageSource::Clipboard && self.take_key(now)
    }

    fn take_key(&mut self, now: Instant) -> bool {
        self.last_key.take().is_some_and(|at| now < at + LASTS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_far_host_gets_only_what_was_just_asked_for_and_only_once() {
        let now = Instant::now();
        let file = |path: &str| ImageSource::Dropped(path.to_owned());
        let mut consent = Consent::default();
        consent.note(&Seen::ImageKey, now);
        consent.begin_host(true);
        consent.note(&Seen::StatusReport, now);
        assert!(!consent.take_for_handover(now));
        consent.note(&Seen::Key, now);
        assert!(!consent.take_for_image(&ImageSource::Clipboard, now));
        assert!(consent.take_for_handover(now) && !consent.take_for_handover(now));

        consent.note(&Seen::Paste("/a.png /b.png".to_owned()), now);
        consent.note(&Seen::ImageKey, now);
        assert!(!consent.take_for_image(&file("/c.png"), now));
        for source in [file("/a.png"), ImageSource::Clipboard] {
            assert!(consent.take_for_image(&source, now) && !consent.take_for_image(&source, now));
        }
        assert!(!consent.take_for_image(&file("/b.png"), now + LASTS));
    }
}
