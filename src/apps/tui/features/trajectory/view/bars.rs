//! The two pictures: the context by origin, and time by phase.

use ratatui::text::Line;

use super::super::fold::{ContextLedger, StepPhase, Tally};
use crate::apps::tui::render::text::{self, concat};
use crate::apps::tui::widgets::canvas::{Canvas, clock, quantity};
use crate::log::Millis;

/// A colour for each of the theme's shades.
const SCOPES: [&str; 4] = ["accent", "success", "syntax.keyword", "ui.item"];
/// The shade of each phase: idle ones are pale.
const PHASE_SHADES: [usize; 4] = [3, 0, 1, 2];

pub fn shaded(shade: usize, cells: usize, canvas: &Canvas) -> Line<'static> {
    let shade = shade.min(SCOPES.len() - 1);
    canvas.styled(SCOPES[shade], canvas.theme.glyphs.shades[shade].repeat(cells))
}

/// Parts, each a shade and a size, that together take `cells`.
fn stacked(parts: &[(usize, u64)], cells: usize, canvas: &Canvas) -> Line<'static> {
    let whole = parts.iter().map(|(_, size)| *size as f64).sum::<f64>().max(1.0);
    let (mut sum, mut drawn) = (0.0, 0);
    concat(parts.iter().map(|(shade, size)| {
        sum += *size as f64;
        let end = (sum / whole * cells as f64).round() as usize;
        shaded(*shade, end - std::mem::replace(&mut drawn, end), canvas)
    }))
}

/// How many of `width` cells stand for `part`. Anything at all gets one.
pub fn cells(part: u64, whole: u64, width: usize) -> usize {
    ((part as f64 / whole.max(1) as f64 * width as f64).ceil() as usize).min(width)
}

/// `context ███▓▒········ 41k / 128k`
pub fn context(ledger: &ContextLedger, canvas: &Canvas) -> Line<'static> {
    let used = ledger.counted().unwrap_or_else(|| ledger.estimate());
    let about = if ledger.counted().is_some() { "" } else { "~" };
    let mark = ledger.window_source.mark();
    let window =
        ledger.window.map(|window| format!(" / {}{mark}", quantity(window))).unwrap_or_default();
    let (label, figures) = ("context ", format!(" {about}{}{window}", quantity(used)));
    let width =
        if canvas.plain { 0 } else { canvas.width.saturating_sub(label.len() + figures.len()) };
    let filled = cells(used, ledger.window.unwrap_or(used), width);
    let parts: Vec<_> = ledger.shares().into_iter().map(|(_, tokens)| tokens).enumerate().collect();
    concat([
        canvas.styled("muted", label),
        stacked(&parts, filled, canvas),
        canvas.styled("ui.rule", canvas.theme.glyphs.separator.repeat(width - filled)),
        figures.into(),
    ])
}

/// The largest origins, as far as there are shades and room for them.
pub fn context_legend(ledger: &ContextLedger, canvas: &Canvas) -> Line<'static> {
    let mut shares = ledger.shares();
    if shares.len() > SCOPES.len() {
        let rest = shares.drain(SCOPES.len() - 1..).map(|(_, tokens)| tokens).sum();
        shares.push(("other".into(), rest));
    }
    let entries = shares.into_iter().enumerate();
    legend(
        entries.map(|(shade, (it, tokens))| (shade, format!("{it} {}", quantity(tokens)))),
        canvas,
    )
}

pub fn time(tally: &Tally, longest: Millis, width: usize, canvas: &Canvas) -> Line<'static> {
    let sizes = tally.millis.map(Millis::unsigned_abs);
    let parts: Vec<_> = PHASE_SHADES.into_iter().zip(sizes).collect();
    stacked(&parts, cells(tally.time().unsigned_abs(), longest.unsigned_abs(), width), canvas)
}

pub fn time_legend(tally: &Tally, canvas: &Canvas) -> Line<'static> {
    let phases = StepPhase::ALL.into_iter().zip(PHASE_SHADES).zip(tally.millis);
    let spent = phases.filter(|(_, millis)| *millis > 0);
    legend(spent.map(|((it, shade), ms)| (shade, format!("{} {}", it.word(), took(ms)))), canvas)
}

fn legend(entries: impl Iterator<Item = (usize, String)>, canvas: &Canvas) -> Line<'static> {
    if canvas.plain {
        return entries.map(|(_, words)| words).collect::<Vec<_>>().join(", ").into();
    }
    let entry = |(shade, words)| {
        concat([shaded(shade, 1, canvas), canvas.styled("muted", format!(" {words}  "))])
    };
    let mut used = 0;
    concat(entries.map(entry).take_while(|entry| {
        used += text::line_width(entry);
        used <= canvas.width + 2
    }))
}

/// `3ms`, `0.6s`, `38s`
pub fn took(millis: Millis) -> String {
    match millis {
        ..100 => format!("{}ms", millis.max(0)),
        100..9950 => format!("{:.1}s", millis as f64 / 1000.0),
        _ => clock(millis.max(10_000)),
    }
}
