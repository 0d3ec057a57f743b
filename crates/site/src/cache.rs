use std::{env, path::PathBuf};

/// Where tools and downloads are kept: `CLIPSCOPE_CACHE`, or `clipscope` in the user's cache folder.
pub fn cache_folder() -> PathBuf {
    let user_cache = || {
        let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().find_map(env::var_os).map(PathBuf::from);
        named.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_else(env::temp_dir)
    };
    env::var_os("CLIPSCOPE_CACHE").map_or_else(|| user_cache().join("clipscope"), PathBuf::from)
}

/// Where `clipscope data fetch` puts each data set, in a folder of its name.
pub fn fetched_data_folder() -> PathBuf {
    cache_folder().join("data")
}
