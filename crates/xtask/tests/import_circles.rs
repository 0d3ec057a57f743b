//! No two files may import each other, directly or round a longer loop, except a module and those inside it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{Item, UseTree, visit::Visit};

/// The segments of a path, such as `crate::onnx::Interface`. A module's own path starts below its crate.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The names that it defines, which a glob import brings along.
    defined: BTreeSet<String>,
    /// Each name that a `use` brings into scope, or `*` for a glob, with the path that it stands for.
    imports: Vec<(String, Segments)>,
    /// The paths that are spelled out in its code.
    paths: Vec<Segments>,
}

impl Module {
    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let path = |last: &syn::Ident| [prefix, &[last.to_string()]].concat();
        match tree {
            UseTree::Path(it) => self.import(&path(&it.ident), &it.tree),
            UseTree::Name(it) if it.ident == "self" => {
                self.imports.push((prefix[prefix.len() - 1].clone(), prefix.to_vec()))
            }
            UseTree::Name(it) => self.imports.push((it.ident.to_string(), path(&it.ident))),
            UseTree::Rename(it) => self.imports.push((it.rename.to_string(), path(&it.ident))),
            UseTree::Glob(_) => self.imports.push(("*".into(), prefix.to_vec())),
            UseTree::Group(it) => it.items.iter().for_each(|tree| self.import(prefix, tree)),
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(it) => self.import(&[], &it.tree),
            Item::Mod(it) if it.ident == "tests" => return,
            Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. })
            | Item::Const(syn::ItemConst { ident, .. })
            | Item::Static(syn::ItemStatic { ident, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. }) => {
                self.defined.insert(ident.to_string());
            }
            _ => {}
        }
        syn::visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    /// A macro's body need not be Rust, so it is searched word by word.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words: Vec<&str> = text.split(|it: char| !it.is_alphanumeric() && !"_:".contains(it)).collect();
        self.paths.extend(words.iter().map(|word| word.split("::").map(String::from).collect()));
        let definitions = words.windows(2).filter(|pair| ["enum", "struct"].contains(&pair[0]));
        self.defined.extend(definitions.map(|pair| pair[1].to_owned()));
        self.visit_path(&call.path);
    }
}

/// The modules of one library or binary.
#[derive(Default)]
struct Tree(BTreeMap<Segments, Module>);

impl Tree {
    /// Reads a module from `file`, and those that it declares from `folder`.
    fn read(&mut self, name: Segments, file: &Path, folder: &Path) {
        let syntax = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap();
        for item in &syntax.items {
            let Item::Mod(syn::ItemMod { ident, content: None, .. }) = item else { continue };
            let inner = folder.join(ident.to_string());
            let file =
                Some(inner.with_extension("rs")).filter(|it| it.exists()).unwrap_or(inner.join("mod.rs"));
            self.read([&name[..], &[ident.to_string()]].concat(), &file, &inner);
        }
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        module.visit_file(&syntax);
        self.0.insert(name, module);
    }

    /// Finds the module that defines what `path` means in the module `at`, following at most `hops` imports.
    fn home(&self, at: &[String], path: &[String], hops: usize) -> Option<Segments> {
        let Some((first, rest)) = path.split_first() else { return Some(at.to_vec()) };
        let (module, child) = (&self.0[at], [at, std::slice::from_ref(first)].concat());
        match first.as_str() {
            "crate" => self.home(&[], rest, hops),
            "super" => self.home(at.split_last()?.1, rest, hops),
            "self" => self.home(at, rest, hops),
            _ if self.0.contains_key(&child) => self.home(&child, rest, hops).or(Some(child)),
            _ if module.defined.contains(first) => Some(at.to_vec()),
            _ => {
                let (hops, named) = (hops.checked_sub(1)?, module.imports.iter().find(|it| it.0 == *first));
                if let Some((_, target)) = named {
                    return self.home(at, &[target, rest].concat(), hops);
                }
                let mut globs = module.imports.iter().filter(|it| it.0 == "*" && it.1[0] != *first);
                globs.find_map(|(_, glob)| self.home(&self.home(at, glob, hops)?, path, hops))
            }
        }
    }

    /// The modules that `name` imports from, other than those above it and inside it.
    fn imported(&self, name: &[String]) -> BTreeSet<Segments> {
        let Module { imports, paths, .. } = &self.0[name];
        let paths = imports.iter().map(|it| &it.1).chain(paths.iter().filter(|path| path.len() > 1));
        let homes = paths.filter_map(|path| self.home(name, path, 5));
        homes.filter(|home| !home.starts_with(name) && !name.starts_with(home)).collect()
    }
}

/// Lists the imports that are part of a circle, in the library or binary whose top file is `root`.
fn circles(root: &Path) -> Vec<String> {
    let (mut tree, folder) = (Tree::default(), root.parent().unwrap());
    tree.read(Vec::new(), root, folder);
    let imported: BTreeMap<_, _> = tree.0.keys().map(|name| (name, tree.imported(name))).collect();
    let reaches = |from: &Segments, to: &Segments| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![from]);
        while let Some(name) = open.pop() {
            open.extend(imported[name].iter().filter(|&next| seen.insert(next)));
        }
        seen.contains(to)
    };
    let file = |name: &Segments| tree.0[name].file.strip_prefix(folder).unwrap().display();
    let edges = imported.iter().flat_map(|(&from, all)| all.iter().map(move |to| (from, to)));
    edges
        .filter(|(from, to)| reaches(to, from))
        .map(|(from, to)| format!("{} imports {}", file(from), file(to)))
        .collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

#[test]
fn no_files_of_the_workspace_import_each_other() {
    // Tests run in their package's folder. A compiled-in path could be another checkout's that shares the build.
    let sources = entries(Path::new("..")).map(|it| it.join("src"));
    let folders = sources.flat_map(|src| entries(&src.join("bin")).chain([src]));
    let roots: Vec<_> =
        folders.flat_map(|it| [it.join("lib.rs"), it.join("main.rs")]).filter(|it| it.exists()).collect();
    assert!(roots.iter().any(|root| root.ends_with("web/src/bin/page/main.rs")), "{roots:?}");
    let found = roots.iter().map(|root| (root.display(), circles(root))).filter(|it| !it.1.is_empty());
    let found: String =
        found.map(|(root, imports)| format!("\n{root}\n  {}", imports.join("\n  "))).collect();
    assert!(found.is_empty(), "Move what these files share to a file of its own:{found}");
}

#[test]
fn a_circle_is_found_through_re_exports_and_a_parent_may_share_with_its_children() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("parent")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod a; mod b; mod c; mod parent; pub use a::A as Renamed; pub use b::*;"),
        ("a.rs", "use crate::{B, parent::Child}; pub struct A;"),
        ("b.rs", "keyword_enum! { pub enum B {} } fn b() { println!(\"{}\", super::c::c()) }"),
        ("c.rs", "pub fn c() -> crate::Renamed {}"),
        ("parent/mod.rs", "mod child; pub use child::Child; struct Parent;"),
        ("parent/child.rs", "use super::Parent; pub struct Child;"),
    ] {
        fs::write(folder.path().join(file), text).unwrap();
    }
    assert_eq!(
        circles(&folder.path().join("lib.rs")),
        ["a.rs imports b.rs", "b.rs imports c.rs", "c.rs imports a.rs"]
    );
}
