//! Finding a model's tensors among all else that a checkpoint holds.

use crate::{
    limits::{NESTING, PICKLE_STEPS},
    pickle::{Id, Object, Pickle},
};

/// Training scripts put the model under these keys, the likeliest first.
pub(super) const MODEL_KEYS: [&str; 10] = [
    "state_dict",
    "model_state_dict",
    "model_state",
    "model",
    "net",
    "network",
    "net_state_dict",
    "weights",
    "params",
    "module",
];
const TRAINING_KEYS: [&str; 5] = ["optim", "scheduler", "scaler", "rng", "history"];
/// A module keeps its parts under these, which its `state_dict` leaves out of their names.
const CONTAINERS: [&str; 3] = ["_modules", "_parameters", "_buffers"];
const LONGEST_NAME: usize = 1024;

/// The calls that would rebuild tensors, by name.
type Found = Vec<(String, Id)>;

/// Returns the model's tensors, and notes on where they were.
pub(super) fn model_tensors(pickle: &Pickle) -> Result<(Found, Vec<String>), String> {
    let (mut root, mut notes) = (pickle.root, Vec::new());
    let mut walker = Walker { pickle, path: Vec::new(), visits: 0, found: Vec::new() };
    for _ in 0..NESTING {
        if let Some(("getattr", &[module, method])) = pickle.call(root) {
            let method = pickle.text(method).unwrap_or_default();
            notes.push(format!("the file holds the method {method} itself, saved without \"()\"; these are the weights of its module"));
            root = module;
            continue;
        }
        let mut inner = None;
        for (key, value) in MODEL_KEYS.iter().filter_map(|key| Some((key, pickle.entry(root, key)?))) {
            if inner.is_none() && walker.tensors(value)?.iter().any(|tensor| !tensor.0.is_empty()) {
                inner = Some((key, value));
            }
        }
        let inner = match inner {
            Some((key, value)) => Some((*key, value)),
            None => walker.main_dictionary(root)?,
        };
        let Some((key, value)) = inner else { break };
        notes.push(format!("the weights are those under \"{key}\""));
        root = value;
    }
    let mut found = walker.tensors(root)?;
    if let [(name, _)] = &mut found[..]
        && name.is_empty()
    {
        *name = "tensor".into();
    }
    Ok((found, notes))
}

struct Walker<'a> {
    pickle: &'a Pickle<'a>,
    /// The containers around the present object.
    path: Vec<Id>,
    visits: usize,
    found: Found,
}

impl<'a> Walker<'a> {
    /// Returns the entry of a plain dictionary that holds a whole `state_dict`, and most of the tensors.
    fn main_dictionary(&mut self, root: Id) -> Result<Option<(&'a str, Id)>, String> {
        let (pickle, all) = (self.pickle, self.tensors(root)?.len());
        for &[key, value] in pickle.pairs(root).iter().filter(|pair| !pickle.pairs(pair[1]).is_empty()) {
            let has_paths = pickle
                .pairs(value)
                .iter()
                .take(8)
                .any(|pair| pickle.text(pair[0]).is_some_and(|name| name.contains('.')));
            if has_paths && 2 * self.tensors(value)?.len() > all {
                return Ok(pickle.text(key).map(|key| (key, value)));
            }
        }
        Ok(None)
    }

    fn tensors(&mut self, root: Id) -> Result<Found, String> {
        self.visit("", root)?;
        Ok(std::mem::take(&mut self.found))
    }

    fn visit(&mut self, name: &str, id: Id) -> Result<(), String> {
        // A name costs as its length does, since a few bytes of pickle can repeat a long one.
        self.visits += 1 + name.len() / 16;
        if self.path.len() > NESTING || self.visits > PICKLE_STEPS || name.len() > LONGEST_NAME {
            return Err(format!(
                "its objects are nested beyond the limit of {NESTING}, or repeated too often. Save the model's state_dict alone"
            ));
        }
        if self.path.contains(&id) {
            return Ok(());
        }
        self.path.push(id);
        self.visit_parts(name, id)?;
        self.path.pop();
        Ok(())
    }

    fn visit_parts(&mut self, name: &str, id: Id) -> Result<(), String> {
        let pickle = self.pickle;
        match pickle.call(id) {
            Some(("_rebuild_parameter" | "_rebuild_parameter_with_state", &[tensor, ..])) => {
                return self.visit(name, tensor);
            }
            Some((callee, _)) if callee.starts_with("_rebuild_") => {
                self.found.push((name.to_owned(), id));
                return Ok(());
            }
            // Python 2 gave an ordered dictionary its pairs as an argument.
            Some(("OrderedDict", &[pairs])) => {
                for &pair in pickle.list(pairs) {
                    self.visits += 1;
                    if let &[key, value] = pickle.list(pair) {
                        self.visit_entry(name, key, value)?;
                    }
                }
            }
            _ => {}
        }
        if let Object::List(items) = pickle.get(id) {
            items
                .iter()
                .enumerate()
                .try_for_each(|(nth, &item)| self.visit(&joined(name, &nth.to_string()), item))?;
        }
        pickle.pairs(id).iter().try_for_each(|&[key, value]| self.visit_entry(name, key, value))?;
        pickle.state(id).map_or(Ok(()), |state| self.visit(name, state))
    }

    fn visit_entry(&mut self, name: &str, key: Id, value: Id) -> Result<(), String> {
        let text = self
            .pickle
            .bytes(key)
            .map(|bytes| String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_NAME + 1)]));
        let key = text.unwrap_or_else(|| self.pickle.int(key).unwrap_or_default().to_string().into());
        self.visits += 1;
        match &*key {
            key if CONTAINERS.contains(&key) => self.visit(name, value),
            key if name.is_empty()
                && !key.contains('.')
                && TRAINING_KEYS.iter().any(|word| key.contains(word)) =>
            {
                Ok(())
            }
            key => self.visit(&joined(name, key), value),
        }
    }
}

fn joined(name: &str, key: &str) -> String {
    if name.is_empty() { key.to_owned() } else { format!("{name}.{key}") }
}
