//! The functions behind `require` and the globals that load when they are first used.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rquickjs::context::EvalOptions;
use rquickjs::{Ctx, Exception, Function, Module, Object, Result, Value};
use serde_json::json;

use super::resolve::BUILT_IN;
use super::state::EngineShared;
use super::thread::STACK_BYTES;

pub fn install<'js>(
    ctx: &Ctx<'js>,
    natives: &Object<'js>,
    shared: &Arc<EngineShared>,
) -> Result<()> {
    let top = stack_address();
    let is_loading = AtomicBool::new(false);
    let load = move |ctx: Ctx<'js>, file: String| {
        check_depth(&ctx, top)?;
        // QuickJS aborts the process if a module is linked while it is being evaluated.
        if is_loading.swap(true, Ordering::Relaxed) {
            let message = format!("{file} was used while another built-in module loaded");
            return Err(Exception::throw_message(&ctx, &message));
        }
        let loaded = import_now(&ctx, &file);
        is_loading.store(false, Ordering::Relaxed);
        loaded
    };
    natives.set("load", Function::new(ctx.clone(), load))?;
    let shared = shared.clone();
    let compile = move |ctx: Ctx<'js>, base: String, name: String| {
        check_depth(&ctx, top)?;
        shared.off_the_clock(|| compile(&ctx, &shared, &base, &name))
    };
    natives.set("compile", Function::new(ctx.clone(), compile))
}

/// None of our modules awaits at its top, so one has run when its evaluation returns.
fn import_now<'js>(ctx: &Ctx<'js>, file: &str) -> Result<Object<'js>> {
    let code = format!("export * as all from {}", json!(format!("{BUILT_IN}{file}")));
    let module = Module::declare(ctx.clone(), format!("{BUILT_IN}load:{file}"), code)?;
    let (module, evaluated) = module.eval()?;
    evaluated.result::<()>().transpose()?;
    module.get("all")
}

/// The function of `exports`, `require`, `module`, `__filename` and `__dirname` that is the file.
fn compile<'js>(
    ctx: &Ctx<'js>,
    shared: &EngineShared,
    base: &str,
    name: &str,
) -> Result<Value<'js>> {
    let required = shared.setup.modules.required_code(base, name);
    let (path, code) = required.map_err(|why| Exception::throw_message(ctx, &why))?;
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(path);
    let parameters = "exports, require, module, __filename, __dirname";
    ctx.eval_with_options(format!("(function ({parameters}) {{{code}\n}})"), options)
}

fn stack_address() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Each evaluation makes QuickJS measure its stack anew from here, so it cannot be left to notice.
fn check_depth(ctx: &Ctx<'_>, top: usize) -> Result<()> {
    if top.abs_diff(stack_address()) > STACK_BYTES / 2 {
        return Err(Exception::throw_range(ctx, "Maximum call stack size exceeded"));
    }
    Ok(())
}
