//! The parts that features build their views from: dialogs, panes and the canvas.

pub mod buffer;
pub mod canvas;
pub mod dialog;
pub mod draft;
pub mod list;
pub mod pane;
pub mod surroundings;
