//! Keeps a server's idea of the open files the same as what is on disk.

use std::path::{Path, PathBuf};

use gen_lsp_types::{
    Diagnostic, DidChangeTextDocumentNotification, DidChangeTextDocumentParams,
    DidChangeWatchedFilesNotification, DidChangeWatchedFilesParams,
    DidCloseTextDocumentNotification, DidCloseTextDocumentParams, DidOpenTextDocumentNotification,
    DidOpenTextDocumentParams, DidSaveTextDocumentNotification, DidSaveTextDocumentParams,
    FileChangeType, FileEvent, TextDocumentContentChangeWholeDocument, TextDocumentIdentifier,
    TextDocumentItem, VersionedTextDocumentIdentifier,
};
use indexmap::IndexMap;

use super::client::{Client, Published, uri_of};
use crate::support::file::without_bom;

pub const MOST_OPEN: usize = 24;
pub const MOST_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Documents {
    /// By path, with each one's version and text. The least recently used comes first.
    open: IndexMap<String, (i32, String)>,
    /// One count for all, so that word of a file from before it was closed is known to be old.
    last_version: i32,
}

impl Documents {
    pub fn has_shown_any(&self) -> bool {
        self.last_version > 0
    }

    pub fn paths(&self) -> Vec<String> {
        self.open.keys().cloned().collect()
    }

    /// Returns the text's version.
    pub fn show(&mut self, client: &Client, path: &str, content: &[u8]) -> i32 {
        let uri = uri_of(path.as_ref());
        let text = without_bom(&String::from_utf8_lossy(content)).to_owned();
        let before = self.open.shift_remove(path);
        // First, so that the server has cleared that file before it speaks of this one.
        if self.open.len() >= MOST_OPEN
            && let Some(oldest) = self.open.keys().next().cloned()
        {
            self.close(client, &oldest);
        }
        let is_same = before.as_ref().is_some_and(|(_, shown)| *shown == text);
        self.last_version += i32::from(!is_same);
        let version = before.as_ref().filter(|_| is_same).map_or(self.last_version, |it| it.0);
        if !is_same {
            client.shared.published.send_modify(|all| drop(all.remove(path)));
        }
        if before.is_none() {
            client.shared.shown.lock().insert(path.to_owned());
            let language = client.spec.language_of(Path::new(path)).unwrap_or("plaintext");
            let language_id = language.to_owned().into();
            let text_document = TextDocumentItem { uri, language_id, version, text: text.clone() };
            client.notify::<DidOpenTextDocumentNotification>(DidOpenTextDocumentParams {
                text_document,
            });
        } else if !is_same {
            let document = TextDocumentIdentifier { uri };
            let whole = TextDocumentContentChangeWholeDocument { text: text.clone() };
            client.notify::<DidChangeTextDocumentNotification>(DidChangeTextDocumentParams {
                text_document: VersionedTextDocumentIdentifier::new(version, document.clone()),
                content_changes: vec![whole.into()],
            });
            let saved = DidSaveTextDocumentParams { text_document: document, text: None };
            client.notify::<DidSaveTextDocumentNotification>(saved);
        }
        self.open.insert(path.to_owned(), (version, text));
        version
    }

    pub fn close(&mut self, client: &Client, path: &str) {
        self.open.shift_remove(path);
        // Servers clear the errors of a file that is closed, though it has them still.
        client.shared.shown.lock().remove(path);
        let text_document = TextDocumentIdentifier { uri: uri_of(path.as_ref()) };
        client.notify::<DidCloseTextDocumentNotification>(DidCloseTextDocumentParams {
            text_document,
        });
    }
}

impl Client {
    /// pyright watches no folder, so it knows of a file that is not open only what it is told.
    pub fn announce<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>, kind: FileChangeType) {
        let change = |path: &PathBuf| FileEvent::new(uri_of(path), kind);
        let changes = Vec::from_iter(paths.into_iter().map(change));
        if !changes.is_empty() {
            let params = DidChangeWatchedFilesParams { changes };
            self.notify::<DidChangeWatchedFilesNotification>(params);
        }
    }

    /// Shows the server a file, and returns its errors once the server has given them.
    pub async fn errors_in(&self, path: &str, content: &[u8]) -> Option<Vec<Diagnostic>> {
        let version = self.documents.lock().await.show(self, path, content);
        let (mut published, mut end) =
            (self.shared.published.subscribe(), self.shared.end.subscribe());
        let is_of_it = |it: &Published| it.version.is_none_or(|said| said >= version);
        tokio::select! {
            all = published.wait_for(|all| all.get(path).is_some_and(is_of_it)) => Some(all.ok()?.get(path)?.errors.clone()),
            _ = end.wait_for(Option::is_some) => None,
            () = tokio::time::sleep(self.limit) => None,
        }
    }
}
