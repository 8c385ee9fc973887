//! A resolved style, and the shortest SGR sequence from one to another.

use ratatui::style::{Color, Modifier, Style};

/// Each attribute with the codes that set and clear it.
const ATTRIBUTES: [(Modifier, u8, u8); 9] = [
    (Modifier::BOLD, 1, 22),
    (Modifier::DIM, 2, 22),
    (Modifier::ITALIC, 3, 23),
    (Modifier::UNDERLINED, 4, 24),
    (Modifier::SLOW_BLINK, 5, 25),
    (Modifier::RAPID_BLINK, 6, 25),
    (Modifier::REVERSED, 7, 27),
    (Modifier::HIDDEN, 8, 28),
    (Modifier::CROSSED_OUT, 9, 29),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pen {
    foreground: Color,
    background: Color,
    attributes: Modifier,
}

impl From<Style> for Pen {
    fn from(style: Style) -> Self {
        Self {
            foreground: style.fg.unwrap_or_default(),
            background: style.bg.unwrap_or_default(),
            attributes: style.add_modifier - style.sub_modifier,
        }
    }
}

impl Pen {
    /// Whether a space written with this pen, or a cell erased with it, can be seen.
    pub fn marks_blanks(self) -> bool {
        self.background != Color::Reset || !self.erases_as_it_writes()
    }

    /// Whether a cell that is erased with this pen looks like a space that is written with it.
    pub fn erases_as_it_writes(self) -> bool {
        !self
            .attributes
            .intersects(Modifier::UNDERLINED | Modifier::REVERSED | Modifier::CROSSED_OUT)
    }

    pub fn change(&mut self, out: &mut Vec<u8>, to: Self) {
        if *self == to {
            return;
        }
        let by_steps = self.codes(to);
        let afresh = if to == Self::default() {
            String::new()
        } else {
            format!("0;{}", Self::default().codes(to))
        };
        let codes = if afresh.len() < by_steps.len() { afresh } else { by_steps };
        out.extend(format!("\x1b[{codes}m").bytes());
        *self = to;
    }

    fn codes(self, to: Self) -> String {
        let mut cleared: Vec<u8> = ATTRIBUTES
            .iter()
            .filter(|(attribute, ..)| (self.attributes - to.attributes).contains(*attribute))
            .map(|&(.., off)| off)
            .collect();
        cleared.dedup();
        // One code clears both bold and dim, so the one that stays must be set again.
        let set = ATTRIBUTES.iter().filter(|(attribute, _, off)| {
            to.attributes.contains(*attribute)
                && (!self.attributes.contains(*attribute) || cleared.contains(off))
        });
        let mut codes: Vec<_> =
            cleared.iter().chain(set.map(|(_, on, _)| on)).map(u8::to_string).collect();
        if self.foreground != to.foreground {
            codes.push(color(to.foreground, 30));
        }
        if self.background != to.background {
            codes.push(color(to.background, 40));
        }
        codes.join(";")
    }
}

/// Named colours use the basic codes, which every terminal has and its user can theme.
fn color(color: Color, base: u8) -> String {
    let offset = match color {
        Color::Rgb(red, green, blue) => return format!("{};2;{red};{green};{blue}", base + 8),
        Color::Indexed(index) => return format!("{};5;{index}", base + 8),
        Color::Black => 0,
        Color::Red => 1,
        Color::Green => 2,
        Color::Yellow => 3,
        Color::Blue => 4,
        Color::Magenta => 5,
        Color::Cyan => 6,
        Color::Gray => 7,
        Color::Reset => 9,
        Color::DarkGray => 60,
        Color::LightRed => 61,
        Color::LightGreen => 62,
        Color::LightYellow => 63,
        Color::LightBlue => 64,
        Color::LightMagenta => 65,
        Color::LightCyan => 66,
        Color::White => 67,
    };
    (base + offset).to_string()
}
