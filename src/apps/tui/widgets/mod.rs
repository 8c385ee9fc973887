//! The parts that features build their views from: dialogs, panes and the canvas.

pub mod canvas;
pub mod dialog;
pub mod fuzzy;
pub mod pane;
