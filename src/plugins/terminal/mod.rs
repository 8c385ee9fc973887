//! The process's own terminal, behind the terminal port.
