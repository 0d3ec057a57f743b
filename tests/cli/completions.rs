//! `clipscope completions` and `--version`.

use crate::*;

#[test]
fn the_version_is_the_packages() {
    assert_eq!(Scratch::new().text("--version"), format!("clipscope {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn every_shell_is_told_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(Scratch::new().text(&format!("completions {shell}")).contains("bias-correction"), "{shell}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn bash_completes_commands_flags_and_their_words() {
    let scratch = Scratch::new();
    scratch.write("completions.bash", scratch.text("completions bash"));
    let complete = r#"source completions.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _clipscope clipscope "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("qu", "quantize"),
        ("quantize --bias", "--bias-correction"),
        ("quantize --method s", "sweep sigma:3"),
        ("clip --device g", "gpu"),
        ("data fetch c", "cifar10"),
    ] {
        let mut bash = Command::new("bash");
        bash.current_dir(scratch.path("")).args(["-c", complete, "bash", "clipscope"]).args(typed.split(' '));
        assert_eq!(stdout_of(&mut bash).trim(), offered);
    }
}
