//! Parts a module into what the first screen needs, and the rest.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};

use anyhow::{Result, anyhow};
use wasm_split_cli_support::{Options, transform};

/// Returns the first part. The rest goes into `folder`, with a script that hands it to this loader of `www/rest.js`.
pub(crate) fn split(module: &[u8], name: &str, loader: &str, folder: &Path) -> Result<Vec<u8>> {
    let (scratch, link) = (folder.join(name), format!("./{name}_rest.js"));
    let (first, mut options) = (scratch.join("first.wasm"), Options::new(module));
    (options.output_dir, options.main_out_path, options.link_name) = (&scratch, &first, &link);
    let parts = transform(options).map_err(|error| anyhow!("cannot split the {name}: {error:?}"))?;

    // The parts share addresses, so a page that outlives an upgrade must not get the rest of the new build.
    let mut hasher = DefaultHasher::new();
    module.hash(&mut hasher);
    let rest = format!("{name}_rest.{:016x}.wasm", hasher.finish());
    fs::rename(&parts.split_modules[0], folder.join(&rest))?;
    let script = format!(
        "import {{ {loader} }} from \"../rest.js\";\nimport {{ initSync }} from \"./{name}.js\";\n\
         export const __wasm_split_load_rest = {loader}(new URL(\"{rest}\", import.meta.url), initSync);\n"
    );
    fs::write(folder.join(&link), script)?;
    let first = fs::read(&first)?;
    fs::remove_dir_all(&scratch)?;
    Ok(first)
}
