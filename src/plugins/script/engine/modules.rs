//! The modules that a script imports, kept so that its errors can quote them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use parking_lot::Mutex;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Exception, Module};
use serde::{Deserialize, Serialize};

use super::commonjs::{self, STAND_IN};
use super::node_modules::{self, NODE};
use super::resolve::{BUILT_IN, REQUIRED, names_in, package_of, required_in, resolve};
use super::strip::{Malformed, Stripped, strip};
use crate::seams::scripts::SourceLocation;
use crate::support::file::{self, without_bom};

/// The name of the module that was given as text.
pub const INLINE: &str = "script";
const MOST_QUOTED_BYTES: usize = 160;

static RUNTIME: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/plugins/script/runtime");

/// A plugin's modules as they were when they were read, by path.
pub type Snapshot = BTreeMap<String, Stored>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    pub text: String,
    /// The module that each name which it imports stood for.
    pub imports: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Modules {
    /// No file outside it can be imported, and with none, no file at all.
    root: Option<PathBuf>,
    json: JsonImports,
    /// Takes the place of the disk.
    snapshot: Option<Snapshot>,
    /// What [`INLINE`] is compiled from, if that is more than its author wrote.
    wrapped: Option<String>,
    sources: Mutex<IndexMap<String, ModuleSource>>,
}

/// To import JSON is to read a file, so a script that lies among the user's own files gets less.
#[derive(Clone, Copy, Default)]
pub enum JsonImports {
    Any,
    WrittenOut,
    #[default]
    None,
}

struct ModuleSource {
    text: String,
    stripped: Option<Stripped>,
}

impl Modules {
    /// `main` must be canonical.
    pub fn around(main: &Path, snapshot: Option<Snapshot>, json: JsonImports) -> Self {
        Self { root: Some(package_of(main).to_owned()), json, snapshot, ..Self::default() }
    }

    pub fn inline(text: &str) -> Self {
        let source = ModuleSource { text: without_bom(text).to_owned(), stripped: None };
        Self { sources: Mutex::new([(INLINE.to_owned(), source)].into()), ..Self::default() }
    }

    /// A module whose default export is an async function with this body, on the same lines.
    pub fn function(body: &str) -> Self {
        let wrapped = format!("export default async function () {{ {}\n}}", without_bom(body));
        Self { wrapped: Some(wrapped), ..Self::inline(body) }
    }

    pub(super) fn is_function(&self) -> bool {
        self.wrapped.is_some()
    }

    /// The innermost frame that is in the author's code.
    pub(super) fn place(&self, stack: &str) -> Option<SourceLocation> {
        let sources = self.sources.lock();
        stack.lines().find_map(|frame| {
            sources.iter().find_map(|(name, source)| {
                let (before, position) = frame.trim_end_matches(')').rsplit_once(&**name)?;
                before.strip_suffix(['(', ' '])?;
                let mut numbers = position.strip_prefix(':')?.split(':').map(str::parse::<usize>);
                let line = numbers.next()?.ok()?;
                // A frame without a column is one of `refuse`'s, and has the author's line already.
                let line = match (&source.stripped, numbers.next()) {
                    (Some(stripped), Some(Ok(column))) => stripped.source_line(line, column),
                    _ => line,
                };
                let (index, text) = source.text.lines().enumerate().take(line).last()?;
                let text = text.trim();
                let text = text[..text.floor_char_boundary(MOST_QUOTED_BYTES)].to_owned();
                Some(SourceLocation {
                    file: (name != INLINE).then(|| name.into()),
                    line: index + 1,
                    text,
                })
            })
        })
    }

    fn code_of(&self, name: &str) -> Result<String, Malformed> {
        if let Some(file) = name.strip_prefix(BUILT_IN) {
            return built_in(file);
        }
        if let Some(module) = name.strip_prefix(NODE) {
            return Ok(commonjs::facade(name, &node_modules::names_of(module)));
        }
        if let Some((names, path)) = name.strip_prefix(STAND_IN).and_then(|it| it.split_once(':')) {
            return Ok(commonjs::facade(path, &Vec::from_iter(names.split_terminator(','))));
        }
        let mut sources = self.sources.lock();
        let source = sources.entry(name.to_owned());
        let source = source.or_insert(ModuleSource { text: String::new(), stripped: None });
        if name != INLINE {
            source.text = without_bom(&self.text_of(name)?).to_owned();
        }
        match name.rsplit_once('.').map(|(_, extension)| extension) {
            Some("js" | "mjs" | "cjs") => Ok(source.text.clone()),
            Some("json") => match serde_json::from_str::<serde_json::Value>(&source.text) {
                Ok(value) => Ok(format!("export default {value}")),
                Err(error) => Err(Malformed { message: error.to_string(), line: error.line() }),
            },
            _ => {
                let stripped = strip(self.wrapped.as_ref().unwrap_or(&source.text))?;
                Ok(source.stripped.insert(stripped).code.clone())
            }
        }
    }

    fn resolve(&self, base: &str, name: &str) -> Result<String, String> {
        // A stand-in is ours, and imports only what is ours.
        let base = if base.starts_with(NODE) || base.starts_with(STAND_IN) { "" } else { base };
        let stored = self.snapshot.as_ref().and_then(|it| it.get(base)?.imports.get(name));
        let found =
            stored.cloned().map_or_else(|| resolve(self.root.as_deref(), base, name), Ok)?;
        if found.starts_with(NODE) && self.is_function() {
            return Err(
                "programs do not run in Node; use the functions that it is given".to_owned()
            );
        }
        if found.ends_with(".json") {
            self.admit_json(base, name)?;
        }
        Ok(found)
    }

    fn admit_json(&self, base: &str, name: &str) -> Result<(), String> {
        let has_name = |ModuleSource { text, .. }: &ModuleSource| {
            names_in(text).any(|it| it == name) || required_in(text).any(|it| it == name)
        };
        let why = match self.json {
            JsonImports::Any => return Ok(()),
            JsonImports::WrittenOut if self.sources.lock().get(base).is_some_and(has_name) => {
                return Ok(());
            }
            JsonImports::WrittenOut => "a script with no package must write out the name of JSON",
            JsonImports::None => "a script that lies in your home or in dsh's can import no JSON",
        };
        Err(format!("{why}; give it a folder of its own, as its `index` file"))
    }

    /// What an `import` loads, which for a CommonJS file is a module that stands in for it.
    fn resolve_imported(&self, base: &str, name: &str) -> Result<String, String> {
        if name.starts_with(REQUIRED) {
            return Err("there is no such module".to_owned());
        }
        let found = self.resolve(base, name)?;
        if !found.starts_with('/') {
            return Ok(found);
        }
        // One that cannot be read is reported when it is loaded.
        let text = self.text_of(&found).unwrap_or_default();
        if !commonjs::is_commonjs(found.as_ref(), &text) {
            return Ok(found);
        }
        let sources = self.sources.lock();
        let importer = sources.get(base).map_or("", |source| &source.text);
        Ok(commonjs::stand_in_for(&found, &text, importer, name))
    }

    /// The script chooses `base`, so it must not pass for one of our own modules.
    pub(super) fn resolve_required(&self, base: &str, name: &str) -> Result<String, String> {
        let base = if base.starts_with('/') { base } else { INLINE };
        self.resolve(base, &format!("{REQUIRED}{name}"))
    }

    /// The path of the file that `require` finds, and the body of its function.
    pub(super) fn required_code(&self, base: &str, name: &str) -> Result<(String, String), String> {
        let path = self.resolve_required(base, name)?;
        let is_json = path.ends_with(".json");
        // JSON is no code, so it need not have been read along with the plugin.
        let text = match self.text_of(&path) {
            Err(_) if is_json => {
                file::read(path.as_ref()).map_err(|it| it.message)?.unwrap_or_default()
            }
            text => text.map_err(|why| why.message)?,
        };
        let text = without_bom(&text);
        if is_json {
            let code = format!("module.exports = JSON.parse({})", serde_json::Value::from(text));
            return Ok((path, code));
        }
        let is_plain =
            path.ends_with(".js") && !text.contains("export") && !text.contains("import");
        if !is_plain && !commonjs::is_commonjs(path.as_ref(), text) {
            return Err(format!("{path} is an ES module; load it with `import`, not `require`"));
        }
        let source = ModuleSource { text: text.to_owned(), stripped: None };
        self.sources.lock().insert(path.clone(), source);
        let code = text.strip_prefix("#!").map_or_else(|| text.to_owned(), |it| format!("//{it}"));
        Ok((path, code))
    }

    fn text_of(&self, name: &str) -> Result<String, Malformed> {
        let text = match &self.snapshot {
            None => file::read(Path::new(name)).map(Option::unwrap_or_default),
            Some(snapshot) => snapshot.get(name).map(|it| it.text.clone()).ok_or_else(|| {
                let message = "only a module whose name is written out in an import can be loaded";
                file::Fault::new(Path::new(name), None, message)
            }),
        };
        text.map_err(|fault| Malformed {
            message: format!("{name}: {}", fault.message),
            line: fault.line.unwrap_or(1),
        })
    }

    fn line_with(&self, module: &str, words: &str) -> usize {
        let quoted = |line: &str| line.split(['"', '\'', '`']).skip(1).any(|part| part == words);
        let sources = self.sources.lock();
        sources.get(module).and_then(|it| it.text.lines().position(quoted)).unwrap_or(0) + 1
    }
}

/// Each is stripped once, when a script first needs it.
fn built_in(file: &str) -> Result<String, Malformed> {
    static STRIPPED: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    let mut stripped = STRIPPED.lock();
    if let Some(code) = stripped.get(file) {
        return Ok(code.clone());
    }
    let missing = || Malformed { message: format!("there is no module {file}"), line: 1 };
    let source = RUNTIME.get_file(file).and_then(|it| it.contents_utf8()).ok_or_else(missing)?;
    Ok(stripped.entry(file.to_owned()).or_insert(strip(source)?.code).clone())
}

pub(super) struct Importer(pub Arc<Modules>);

impl Resolver for Importer {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        self.0.resolve_imported(base, name).map_err(|why| {
            let message = format!("cannot import `{name}`: {why}");
            refuse(ctx, "Error", base, Malformed { message, line: self.0.line_with(base, name) })
        })
    }
}

impl Loader for Importer {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        let code = self.0.code_of(name).map_err(|error| refuse(ctx, "SyntaxError", name, error))?;
        let module = Module::declare(ctx.clone(), name, code)?;
        let meta = module.meta()?;
        let url = url::Url::from_file_path(name).map(String::from);
        meta.set("url", url.unwrap_or_else(|()| format!("file://{name}")))?;
        if let Some(folder) = Path::new(name).parent().filter(|folder| folder.is_absolute()) {
            meta.set("filename", name)?;
            meta.set("dirname", &*folder.to_string_lossy())?;
        }
        Ok(module)
    }
}

fn refuse(ctx: &Ctx<'_>, kind: &str, module: &str, why: Malformed) -> rquickjs::Error {
    let exception = Exception::from_message(ctx.clone(), &why.message).and_then(|exception| {
        exception.as_object().set("name", kind)?;
        exception.as_object().set("stack", format!("    at {module}:{}", why.line))?;
        Ok(exception)
    });
    exception.map_or_else(|error| error, Exception::throw)
}
