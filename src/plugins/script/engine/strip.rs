//! TypeScript to JavaScript, with the way back from a place in the one to a line of the other.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};

use crate::support::file::line_at;

const MOST_BYTES: usize = 1 << 20;
/// oxc recurses without a limit, at most one level to a token, and an overflow ends the process.
const STACK_BYTES_PER_TOKEN: usize = if cfg!(debug_assertions) { 24 << 10 } else { 4 << 10 };

pub struct Stripped {
    pub code: String,
    /// Line and column in `code`, in order, and the line that they came from. All count from 1.
    origins: Vec<((usize, usize), usize)>,
}

#[derive(Debug)]
pub struct Malformed {
    pub message: String,
    pub line: usize,
}

impl Stripped {
    pub fn source_line(&self, line: usize, column: usize) -> usize {
        let after = self.origins.partition_point(|(at, _)| *at <= (line, column));
        let near = &self.origins[after.saturating_sub(1)..];
        // A column in the indentation belongs to the token after it.
        let on_the_line = near.iter().take(2).find(|((its, _), _)| *its == line);
        on_the_line.or(near.first()).map_or(line, |(_, origin)| *origin)
    }
}

pub fn strip(source: &str) -> Result<Stripped, Malformed> {
    let too_large = |why: String| Malformed {
        message: format!("this is too much TypeScript ({why}); compile it to JavaScript first"),
        line: 1,
    };
    if source.len() > MOST_BYTES {
        return Err(too_large("over 1 MB".to_owned()));
    }
    let tokens =
        source.split_whitespace().count() + source.bytes().filter(u8::is_ascii_punctuation).count();
    let thread = std::thread::Builder::new().stack_size((tokens + 256) * STACK_BYTES_PER_TOKEN);
    std::thread::scope(|scope| {
        let stripping = thread.spawn_scoped(scope, || transform(source));
        let crashed = Malformed { message: "it could not be parsed".to_owned(), line: 1 };
        stripping.map_err(|error| too_large(error.to_string()))?.join().unwrap_or(Err(crashed))
    })
}

fn transform(source: &str) -> Result<Stripped, Malformed> {
    let passed = |diagnostics: &Diagnostics| {
        diagnostics.errors().next().map_or(Ok(()), |error| {
            let labels = error.labels.iter();
            let offset = labels.map(|label| label.offset() as usize).max().unwrap_or(0);
            let line = line_at(source.as_bytes(), offset);
            Err(Malformed { message: error.message.to_string(), line })
        })
    };
    let (allocator, path) = (Allocator::default(), Path::new("script.ts"));
    let mut parsed = Parser::new(&allocator, source, SourceType::ts().with_module(true)).parse();
    passed(&parsed.diagnostics)?;
    let builder = SemanticBuilder::new_compiler().with_enum_eval(true);
    let analysed = builder.with_check_syntax_error(true).build(&parsed.program);
    passed(&analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();
    let mut options = TransformOptions::default();
    // QuickJS has no decorators. This turns them into calls of `runtime/decorate.ts`.
    options.decorator.legacy = true;
    let transformer = Transformer::new(&allocator, path, &options);
    passed(&transformer.build_with_scoping(scoping, &mut parsed.program).diagnostics)?;

    let options = CodegenOptions { source_map_path: Some(path.into()), ..Default::default() };
    let printed = Codegen::new().with_options(options).build(&parsed.program);
    let from_one = |index: u32| index as usize + 1;
    let origins = printed.map.iter().flat_map(|map| map.get_tokens()).map(|token| {
        let at = (from_one(token.get_dst_line()), from_one(token.get_dst_col()));
        (at, from_one(token.get_src_line()))
    });
    Ok(Stripped { origins: origins.collect(), code: printed.code })
}
