//! `readiness.cel`. The interpreter has no cost limit, so an expression's cost is bounded before it runs.

use std::collections::HashMap;
use std::sync::Arc;

use cel::common::ast::{EntryExpr, Expr, IdedEntryExpr, IdedExpr};
use cel::{Context, ExecutionError, Program};
use chary_plan::{Doc, Failure, Health, Path, Reason, Unhealthy};
use parking_lot::Mutex;
use serde_json::Value;

/// The highest estimated cost of an expression, in steps that may each touch a KiB.
const MAX_COST: u64 = 1_000_000;
/// The stack size for evaluation. The CEL parser and interpreter recurse, with large frames.
const STACK_BYTES: usize = 64 << 20;
const MAX_CHARS: usize = 1024;

/// An expression, compiled once for as long as its text stays.
#[derive(Default)]
pub(super) struct Compiled(Mutex<Option<(String, Result<Program, Failure>)>>);

impl Compiled {
    /// Runs on a thread of its own, which also contains any panic of the interpreter.
    pub(super) async fn check(self: Arc<Self>, source: &str, target: &Doc) -> Health {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let (source, target) = (source.to_owned(), target.clone());
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(move || sender.send(self.evaluate(source, target)));
        thread.map_err(|error| {
            Failure::new(Reason::Internal, format!("cannot start a thread: {error}"))
        })?;
        receiver
            .await
            .unwrap_or_else(|_| Err(Failure::invalid("it cannot be evaluated; simplify it").into()))
    }

    fn evaluate(&self, source: String, mut target: Doc) -> Health {
        let mut cached = self.0.lock();
        cached.take_if(|(compiled, _)| *compiled != source);
        let compile =
            || Program::compile(&source).map_err(|errors| Failure::invalid(errors.to_string()));
        let program = cached
            .get_or_insert_with(|| (source.clone(), compile()))
            .1
            .as_ref()
            .map_err(Clone::clone)?;

        Path::of(["metadata", "managedFields"]).remove(target.expose_mut());
        let object = target.expose();
        let kibibytes = object.to_string().len() as u64 / 1024 + 1;
        if cost(program.expression(), longest_collection(object).max(8)).saturating_mul(kibibytes)
            > MAX_COST
        {
            return Err(Failure::invalid(
                "it could cost too much on this object; use fewer nested loops",
            )
            .into());
        }
        let mut context = Context::default();
        context.add_variable_from_value("object", to_cel(object));
        // An evaluation error may quote any value of the target, so it is not shown for a target that holds a secret.
        let cause = |error: &ExecutionError| {
            if target.sensitive().is_empty() {
                error.to_string()
            } else {
                "its error is withheld, as the target holds secrets".into()
            }
        };
        match program.execute(&context) {
            Ok(cel::Value::Bool(true)) => Ok(()),
            Ok(cel::Value::Bool(false)) => Err(Unhealthy::progressing("it is false")),
            Ok(_) => Err(Failure::invalid("it must give true or false").into()),
            // A missing key is usually a status that the target's controller has not written yet.
            Err(error @ ExecutionError::NoSuchKey(_)) => Err(Unhealthy::progressing(cause(&error))),
            Err(error) => Err(Failure::invalid(cause(&error)).into()),
        }
    }
}

/// Fails if `source` is longer than the CRDs allow, or does not compile.
pub(super) fn check_syntax(source: &str) -> Result<(), Failure> {
    if source.chars().count() > MAX_CHARS {
        return Err(Failure::invalid(format!("it has over {MAX_CHARS} characters; shorten it")));
    }
    let source = source.to_owned();
    let compile = move || Program::compile(&source).map(drop).map_err(|errors| errors.to_string());
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(compile);
    let compiled = thread.ok().and_then(|it| it.join().ok());
    compiled
        .unwrap_or_else(|| Err("it cannot be compiled; simplify it".into()))
        .map_err(Failure::invalid)
}

/// The crate's own conversion makes a positive number a `uint`, which equals no literal such as `2`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(status) => cel::Value::Bool(*status),
        Value::Number(number) => (number.as_i64().map(cel::Value::Int))
            .unwrap_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default())),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => {
            let fields = map.iter().map(|(name, field)| (name.as_str(), to_cel(field)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}

/// An upper bound on both the evaluation steps and the size of any value. A loop multiplies the cost of its body by the
/// cost of its range, which also bounds the size of an item, and by `longest`, the length of the target's longest
/// collection.
fn cost(expression: &IdedExpr, longest: u64) -> u64 {
    let sum = |parts: &mut dyn Iterator<Item = &IdedExpr>| {
        parts.map(|part| cost(part, longest)).fold(1, u64::saturating_add)
    };
    match &expression.expr {
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => 1,
        Expr::Select(select) => cost(&select.operand, longest),
        Expr::Call(call) => sum(&mut call.target.as_deref().into_iter().chain(&call.args)),
        Expr::List(list) => sum(&mut list.elements.iter()),
        Expr::Map(map) => sum(&mut map.entries.iter().flat_map(parts)),
        Expr::Struct(fields) => sum(&mut fields.entries.iter().flat_map(parts)),
        Expr::Comprehension(it) => cost(&it.iter_range, longest)
            .saturating_mul(cost(&it.loop_step, longest))
            .saturating_mul(longest),
    }
}

fn parts(entry: &IdedEntryExpr) -> Vec<&IdedExpr> {
    match &entry.expr {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
    }
}

fn longest_collection(value: &Value) -> u64 {
    match value {
        Value::Array(items) => {
            items.iter().map(longest_collection).fold(items.len() as u64, u64::max)
        }
        Value::Object(map) => map.values().map(longest_collection).fold(map.len() as u64, u64::max),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn expressions_are_judged_and_bounded() {
        let target = Doc::new(
            json!({"status": {"phase": "Bound", "count": 2, "conditions": [{"type": "Ready", "status": "True"}]}}),
        );
        let bomb = (0..8)
            .fold("true".to_owned(), |body, n| format!("[1,2,3,4,5,6,7,8,9].all(x{n}, {body})"));
        let compiled = Arc::new(Compiled::default());
        for (source, expected) in [
            (
                "object.status.phase == 'Bound' && object.status.count == 2 && object.status.count > 1",
                None,
            ),
            ("object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')", None),
            ("object.status.phase == 'Lost'", Some("Progressing")),
            ("object.status.missing == 1", Some("Progressing")),
            ("object.status.phase", Some("Invalid")),
            ("object.status ==", Some("Invalid")),
            (&bomb, Some("Invalid")),
            (&format!("{}1{}", "(".repeat(500), ")".repeat(500)), Some("Invalid")),
            (&format!("{}1 > 0", "1+".repeat(500)), None),
        ] {
            let result = compiled.clone().check(source, &target).await;
            assert_eq!(
                result.as_ref().err().map(Unhealthy::label),
                expected,
                "{source}: {result:?}"
            );
        }
    }
}
