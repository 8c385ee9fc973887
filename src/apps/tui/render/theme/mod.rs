//! Themes: what each dotted scope looks like, on the terminal at hand.

mod color;
mod file;
mod glyphs;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use ratatui::style::Style;

pub use self::color::{Background, Colors};
pub use self::file::ThemeError;
pub use self::glyphs::{GlyphSet, Glyphs};
use super::link;

/// What the terminal can draw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DrawingSupport {
    pub colors: Colors,
    pub glyphs: GlyphSet,
    pub background: Background,
    pub links: bool,
}

/// Styles by scope, already fitted to a [`DrawingSupport`]. Clones share them.
#[derive(Clone, Debug)]
pub struct Theme {
    styles: Arc<HashMap<String, Style>>,
    /// The `syntax` scopes for code that is on a tint.
    syntax_on_tint: Arc<HashMap<String, Style>>,
    colors: Colors,
    links: bool,
    pub glyphs: &'static Glyphs,
}

impl Theme {
    /// The theme that uses only the terminal's own colours.
    pub const DEFAULT: &str = "default";

    /// Where, in `$DSH_HOME`, the user's own themes are.
    pub const FOLDER: &str = "themes";

    /// Whether the two are clones of one theme.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.styles, &other.styles)
    }

    /// The shipped themes and those in `user_dir`: the default, then the rest in order.
    pub fn names(user_dir: &Path) -> Vec<String> {
        file::names(Some(user_dir))
    }

    /// Loads `<user_dir>/<name>.yaml`, or else the shipped theme of that name.
    pub fn load(name: &str, user_dir: &Path, look: DrawingSupport) -> Result<Self, ThemeError> {
        Self::read(name, Some(user_dir), look)
    }

    /// The shipped default theme, whatever the user's files hold.
    pub fn fallback(look: DrawingSupport) -> Self {
        Self::read(Self::DEFAULT, None, look).expect("the shipped default theme is valid")
    }

    fn read(name: &str, user_dir: Option<&Path>, look: DrawingSupport) -> Result<Self, ThemeError> {
        let mut styles = HashMap::new();
        let mut syntax_on_tint = HashMap::new();
        for (scope, style) in file::styles(name, user_dir, look.background)? {
            let Some(within_tint) = scope.strip_prefix("tint.") else {
                styles.insert(scope, look.colors.fit(style));
                continue;
            };
            let Some(style) = look.colors.fit_tint(style) else { continue };
            if within_tint.starts_with("syntax") {
                syntax_on_tint.insert(within_tint.to_owned(), style);
            } else {
                styles.insert(scope, style);
            }
        }
        Ok(Self {
            styles: Arc::new(styles),
            syntax_on_tint: Arc::new(syntax_on_tint),
            colors: look.colors,
            links: look.links,
            glyphs: look.glyphs.glyphs(),
        })
    }

    /// The style of exactly that `tint` scope, if the theme and the terminal have it.
    pub fn tint(&self, scope: &str) -> Option<Style> {
        self.styles.get(scope).copied().filter(|style| style.bg.is_some())
    }

    /// The theme to highlight code with when it will be on a tint.
    pub fn on_tint(&self) -> Self {
        Self { styles: self.syntax_on_tint.clone(), ..self.clone() }
    }

    /// `style` for a path or an address, which makes it a link if the terminal has them.
    pub fn link(&self, style: Style) -> Style {
        if self.links { link::mark(style) } else { style }
    }

    /// A program's own style, in the colours that there are.
    pub fn fit(&self, style: Style) -> Style {
        self.colors.fit(style)
    }

    /// The style of `scope`, or of its nearest parent that has one: `a.b.c`, `a.b`, then `a`.
    pub fn style(&self, scope: &str) -> Style {
        std::iter::successors(Some(scope), |scope| Some(scope.rsplit_once('.')?.0))
            .find_map(|scope| self.styles.get(scope).copied())
            .unwrap_or_default()
    }
}
