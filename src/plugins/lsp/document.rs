//! Keeps a server's idea of the open files the same as what is on disk.

use std::path::Path;

use gen_lsp_types::{
    Diagnostic, DidChangeTextDocumentNotification, DidChangeTextDocumentParams,
    DidCloseTextDocumentNotification, DidCloseTextDocumentParams, DidOpenTextDocumentNotification,
    DidOpenTextDocumentParams, DidSaveTextDocumentNotification, DidSaveTextDocumentParams,
    TextDocumentContentChangeWholeDocument, TextDocumentIdentifier, TextDocumentItem,
    VersionedTextDocumentIdentifier,
};
use indexmap::IndexMap;

use super::client::{Client, Published, uri_of};
use crate::support::file::without_bom;

const MOST_OPEN: usize = 24;
pub const MOST_BYTES: usize = 2 << 20;

/// By path, with each one's version and text. The least recently used comes first.
#[derive(Default)]
pub struct Documents(IndexMap<String, (i32, String)>);

impl Documents {
    pub fn paths(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Returns the text's version.
    pub fn show(&mut self, client: &Client, path: &str, content: &[u8]) -> i32 {
        let uri = uri_of(path.as_ref());
        let text = without_bom(&String::from_utf8_lossy(content)).to_owned();
        let before = self.0.shift_remove(path);
        let is_same = before.as_ref().is_some_and(|(_, shown)| *shown == text);
        let version = before.as_ref().map_or(0, |(version, _)| *version) + i32::from(!is_same);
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
        self.0.insert(path.to_owned(), (version, text));
        if let Some(oldest) = self.0.keys().next().filter(|_| self.0.len() > MOST_OPEN).cloned() {
            self.close(client, &oldest);
        }
        version
    }

    pub fn close(&mut self, client: &Client, path: &str) {
        self.0.shift_remove(path);
        let text_document = TextDocumentIdentifier { uri: uri_of(path.as_ref()) };
        client.notify::<DidCloseTextDocumentNotification>(DidCloseTextDocumentParams {
            text_document,
        });
    }
}

impl Client {
    /// The errors in that version of a file, once the server has given them.
    pub async fn errors(&self, path: &str, version: i32) -> Option<Vec<Diagnostic>> {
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
