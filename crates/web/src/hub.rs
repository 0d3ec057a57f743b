//! Which files make up a model on Hugging Face. They get the name that the command line gives the model.

use clipscope_formats::HubName;

const PREFIX: &str = "hf:";
const SITES: [&str; 2] = ["huggingface.co/", "hf.co/"];

/// Why a request gave no file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Status(u16),
    /// No answer came, or it broke off.
    Unreachable,
}

/// Tells whether a model's name is that of one on Hugging Face.
pub fn is_on_hub(name: &str) -> bool {
    name.strip_prefix(PREFIX).and_then(HubName::parse).is_some()
}

/// Returns `hf:OWNER/NAME` for a name, or for the address of a model's page or of one of its files.
pub fn model_name(typed: &str) -> Result<String, String> {
    let typed = typed.trim();
    let address = typed.trim_start_matches("https://").trim_start_matches("www.");
    let name = match SITES.iter().find_map(|site| address.strip_prefix(site)) {
        Some(path) => from_address(path.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/')),
        None => typed.trim_start_matches(PREFIX).trim_end_matches('/').to_owned(),
    };
    Some(format!("{PREFIX}{name}")).filter(|name| is_on_hub(name)).ok_or_else(|| {
        format!("\"{typed}\" is not a model's name. Write OWNER/NAME, such as timm/resnet18.a1_in1k, or OWNER/NAME/FILE")
    })
}

fn from_address(path: &str) -> String {
    let at = |revision: &str| if revision == "main" { String::new() } else { format!("@{revision}") };
    match path.splitn(5, '/').collect::<Vec<_>>()[..] {
        [owner, name, "tree", revision, ..] => format!("{owner}/{name}{}", at(revision)),
        [owner, name, "blob" | "resolve", revision, file] => format!("{owner}/{name}{}/{file}", at(revision)),
        _ => path.to_owned(),
    }
}

/// Fetches the weights of a [`model_name`], and then what is read beside them. `get` takes a path on the server, and
/// each file comes with the path to open it by.
pub async fn gather<B>(
    model: &str,
    get: impl AsyncFn(&str) -> Result<B, Refusal>,
) -> Result<Vec<(String, B)>, String> {
    let name =
        HubName::parse(model.trim_start_matches(PREFIX)).ok_or(format!("{model}: it is no model's name"))?;
    let first_of = async |files: &[String]| {
        for file in files {
            match get(&name.path_of(&name.revision, file)).await {
                Ok(contents) => return Ok(Some((file.clone(), contents))),
                Err(Refusal::Status(404)) => {}
                // A config that could not be fetched must not be taken for none.
                Err(refusal) => return Err(format!("{model}: {}", explain(refusal))),
            }
        }
        Ok(None)
    };
    let usual =
        name.file.clone().map_or_else(|| HubName::USUAL_FILES.map(String::from).into(), |file| vec![file]);
    let Some((file, weights)) = first_of(&usual).await? else {
        let files = usual.join(" or ");
        return Err(format!(
            "{model}: there is no such model, or it has no {files}. Check the name, or write OWNER/NAME/FILE"
        ));
    };
    let folder = |path: &str| path[..path.rfind('/').map_or(0, |slash| slash + 1)].to_owned();
    let mut companions =
        Vec::from_iter(HubName::CONFIGS.map(|config| vec![folder(&file) + config, config.into()]));
    companions.extend(
        file.ends_with(".onnx").then(|| HubName::DATA_SUFFIXES.map(|it| format!("{file}{it}")).into()),
    );
    let mut files = vec![(model.to_owned(), weights)];
    for mut places in companions {
        places.dedup();
        let found = first_of(&places).await?;
        files.extend(found.map(|(path, contents)| (folder(model) + &path[folder(&path).len()..], contents)));
    }
    Ok(files)
}

fn explain(refusal: Refusal) -> String {
    match refusal {
        Refusal::Status(401 | 403) => {
            "there is no such model, or it is private or gated, and the page sends no token. \
                                       Check the name, or download its files and drop them here"
                .into()
        }
        Refusal::Status(status) => format!("the server answered with error {status}. Try again in a minute"),
        Refusal::Unreachable => {
            "it could not be downloaded. Check the connection, or download its files and drop them here"
                .into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_be_typed_or_pasted() {
        for (typed, name) in [
            (" timm/resnet18.a1_in1k/ ", "timm/resnet18.a1_in1k"),
            ("hf:a/b@v2/onnx/m.onnx", "a/b@v2/onnx/m.onnx"),
            ("https://huggingface.co/a/b?library=timm", "a/b"),
            ("huggingface.co/a/b/tree/main/onnx", "a/b"),
            ("https://hf.co/a/b/resolve/v2/onnx/m.onnx?download=true", "a/b@v2/onnx/m.onnx"),
        ] {
            assert_eq!(model_name(typed), Ok(format!("hf:{name}")));
        }
        for typed in ["", "resnet", "a/../b", "https://example.com/a/b", "a/b c"] {
            assert!(model_name(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn companions_lie_beside_the_model_and_its_own_folder_comes_first() {
        let stored = [
            "onnx/model.onnx",
            "onnx/model.onnx_data",
            "onnx/config.json",
            "config.json",
            "preprocessor_config.json",
        ];
        let get = async |path: &str| {
            stored
                .into_iter()
                .position(|it| path == format!("a/b/resolve/main/{it}"))
                .ok_or(Refusal::Status(404))
        };
        let expected = [
            ("hf:a/b", 0),
            ("hf:a/config.json", 2),
            ("hf:a/preprocessor_config.json", 4),
            ("hf:a/model.onnx_data", 1),
        ];
        assert_eq!(
            pollster::block_on(gather("hf:a/b", get)),
            Ok(expected.map(|(path, nth)| (path.into(), nth)).into())
        );
    }
}
