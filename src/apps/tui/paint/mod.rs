//! Styled lines to terminal bytes.
