//! Asks the terminal itself for the clipboard's image, by kitty's protocol (OSC 5522). It works
//! over plain ssh. All of it blocks.

use std::io;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use anyhow::{Context as _, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::images::{NO_IMAGE, best_type};
use super::input_watch::Seen;
use crate::seams::terminal::ensure_image_fits;

/// Every terminal answers this, so one that answers nothing else does not know the protocol.
const ASK_FOR_STATUS: &str = "\x1b[5n";
const FIRST_ANSWER: Duration = Duration::from_secs(3);
/// A terminal may answer the later query first.
const STRAGGLING: Duration = Duration::from_millis(300);
/// The terminal may be asking the user for permission.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct TerminalClipboard<'a> {
    pub write: &'a dyn Fn(&[u8]) -> io::Result<()>,
    pub answers: Receiver<Seen>,
}

impl TerminalClipboard<'_> {
    /// `None` if the terminal does not know the protocol.
    pub fn image(&self) -> anyhow::Result<Option<Vec<u8>>> {
        // A dot asks for the types on offer, which needs no permission.
        self.ask(".", ASK_FOR_STATUS)?;
        let Some(offered) = self.receive(FIRST_ANSWER)? else { return Ok(None) };
        self.ask(best_type(&String::from_utf8_lossy(&offered)).context(NO_IMAGE)?, "")?;
        self.receive(PATIENCE)?.context("the terminal did not send its clipboard").map(Some)
    }

    fn ask(&self, media_type: &str, then: &str) -> io::Result<()> {
        let media_type = STANDARD.encode(media_type);
        (self.write)(format!("\x1b]5522;type=read;{media_type}\x1b\\{then}").as_bytes())
    }

    /// `None` if no answer begins within `wait`.
    fn receive(&self, mut wait: Duration) -> anyhow::Result<Option<Vec<u8>>> {
        let mut data = Vec::new();
        let mut has_begun = false;
        loop {
            let packet = match self.answers.recv_timeout(wait) {
                Ok(Seen::ClipboardPacket(packet)) => packet,
                Ok(_) => {
                    if wait == FIRST_ANSWER {
                        wait = STRAGGLING;
                    }
                    continue;
                }
                Err(_) if has_begun => bail!("the terminal stopped sending its clipboard"),
                Err(_) => return Ok(None),
            };
            let (facts, payload) = packet.split_once(';').unwrap_or((&packet, ""));
            match facts.split(':').find_map(|fact| fact.strip_prefix("status=")) {
                Some("OK") => {
                    has_begun = true;
                    wait = PATIENCE;
                }
                // These may be the end of a transfer that the user gave up on.
                Some("DATA" | "DONE") if !has_begun => {}
                Some("DATA") => {
                    STANDARD
                        .decode_vec(payload, &mut data)
                        .context("the terminal sent bad data")?;
                    ensure_image_fits(data.len())?;
                }
                Some("DONE") => return Ok(Some(data)),
                Some("EPERM") => bail!("the terminal did not allow its clipboard to be read"),
                other => bail!("the terminal cannot read its clipboard ({})", other.unwrap_or("?")),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::fuzz::{each_seed, spoil_text};

    fn image_in(packets: &[String]) -> anyhow::Result<Option<Vec<u8>>> {
        let (sender, answers) = std::sync::mpsc::channel();
        for packet in packets {
            sender.send(Seen::ClipboardPacket(packet.clone())).unwrap();
        }
        drop(sender);
        TerminalClipboard { write: &|_| Ok(()), answers }.image()
    }

    fn transfer(data: &[u8], size: usize) -> Vec<String> {
        let mut packets = vec!["type=read:status=OK".to_owned()];
        packets.extend(data.chunks(size).map(|it| format!("status=DATA;{}", STANDARD.encode(it))));
        packets.push("type=read:status=DONE".to_owned());
        packets
    }

    #[test]
    fn fuzz_an_image_arrives_whole_in_packets_of_any_size_and_a_cut_one_never() {
        each_seed(500, |rng| {
            let image: Vec<u8> = (0..rng.usize(1..60)).map(|_| rng.u8(..)).collect();
            let size = rng.usize(1..20);
            let mut packets =
                [transfer(b"text/plain image/png", size), transfer(&image, size)].concat();
            assert_eq!(image_in(&packets).unwrap(), Some(image));
            let at = rng.usize(..packets.len());
            packets[at] = spoil_text(rng, &packets[at]);
            packets.pop();
            assert!(!matches!(image_in(&packets), Ok(Some(_))), "{packets:?}");
        });
    }
}
