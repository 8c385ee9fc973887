//! The rows above a picker's list. They may be a long diff, so they are kept between frames.

use ratatui::text::Line;

use crate::apps::tui::render::theme::Theme;
use crate::apps::tui::widgets::canvas::{Canvas, Lines};

pub struct Intro {
    view: Box<dyn Fn(&Canvas) -> Lines + Send>,
    rows: Lines,
    made_for: Option<IntroLayoutKey>,
}

/// All that the rows may depend on.
struct IntroLayoutKey {
    width: usize,
    plain: bool,
    grammars: usize,
    theme: Theme,
}

impl PartialEq for IntroLayoutKey {
    fn eq(&self, other: &Self) -> bool {
        (self.width, self.plain, self.grammars) == (other.width, other.plain, other.grammars)
            && self.theme.is(&other.theme)
    }
}

impl Intro {
    pub fn new(view: impl Fn(&Canvas) -> Lines + Send + 'static) -> Self {
        Self { view: Box::new(view), rows: Vec::new(), made_for: None }
    }

    pub fn lay_out(&mut self, canvas: &Canvas) {
        let Canvas { width, plain, theme, highlighter, .. } = *canvas;
        // Counted first, since a grammar may become ready while the view runs.
        let grammars = highlighter.edition();
        let layout = Some(IntroLayoutKey { width, plain, grammars, theme: theme.clone() });
        if self.made_for != layout {
            (self.rows, self.made_for) = ((self.view)(canvas), layout);
        }
    }

    pub fn rows(&self) -> &[Line<'static>] {
        &self.rows
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::apps::tui::render::highlight::{Highlighter, Language};
    use crate::apps::tui::render::theme::DrawingSupport;

    #[test]
    fn it_is_laid_out_again_only_for_a_new_width_theme_or_grammar() {
        let runs = Arc::new(AtomicUsize::new(0));
        let counter = runs.clone();
        let mut intro = Intro::new(move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            Vec::new()
        });
        let [theme, other] = [(); 2].map(|()| Theme::fallback(DrawingSupport::default()));
        let highlighter = &Highlighter::new(|| ());
        let keys = &Arc::default();
        let mut runs_after = |width, theme| {
            intro.lay_out(&Canvas {
                width,
                height: 9,
                theme,
                highlighter,
                keys,
                plain: false,
                now: 0,
            });
            runs.load(Ordering::Relaxed)
        };
        assert_eq!([runs_after(80, &theme), runs_after(80, &theme)], [1, 1]);
        assert_eq!([runs_after(60, &theme), runs_after(60, &other)], [2, 3]);
        highlighter.waiting().prepare(Language::from_tag("json").unwrap());
        assert_eq!([runs_after(60, &other), runs_after(60, &other)], [4, 4]);
    }
}
