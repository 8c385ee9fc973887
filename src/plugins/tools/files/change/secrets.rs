//! A mark that goes back to the file that it came from becomes its secret again.

use super::Change;
use crate::seams::tools::ToolError;
use crate::support::secrets::{Redactor, StrayMark};

impl Change {
    pub(super) fn restore_secrets(
        &mut self,
        redactor: &Redactor,
        file: &[u8],
    ) -> Result<(), ToolError> {
        let texts = match self {
            Self::Whole(text) | Self::Insert { text, .. } => vec![text],
            Self::Replace(all) => {
                all.iter_mut().flat_map(|it| [&mut it.old, &mut it.new]).collect()
            }
            Self::Cell(change) => vec![&mut change.source],
        };
        for text in texts {
            redactor.restore(text, file).map_err(|StrayMark(mark)| {
                let message = format!(
                    "nothing was changed: {mark} stands for a secret that this file does not \
                    hold. Write a placeholder, or a reference to the variable"
                );
                ToolError::new("SECRET_MARK", message)
            })?;
        }
        Ok(())
    }
}
