//! From `CUDA_VISIBLE_DEVICES` and Slurm's variables to adapters. Vulkan heeds none of them.

use super::Listed;
use crate::GpuError;

const CUDA: &str = "CUDA_VISIBLE_DEVICES";
/// The narrowest comes first.
const VARIABLES: [&str; 3] = [CUDA, "SLURM_STEP_GPUS", "SLURM_JOB_GPUS"];
/// People and Slurm write these for no GPU at all.
const NONE: [&str; 5] = ["", "-1", "none", "void", "nodevfiles"];

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(super) fn choose(
    all: &[Listed],
    numbers: &[usize],
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Vec<Listed>, GpuError> {
    let best = all.first().ok_or(GpuError::NoAdapter)?;
    let usual = Vec::from_iter(all.iter().filter(|it| it.kind == best.kind));
    let grant = VARIABLES.into_iter().find_map(|name| Some((name, variable(name)?)));
    let granted = grant.as_ref().map(|(name, value)| matched(all, &usual, (name, value), &variable));
    let grant = grant.map(|(name, value)| format!("{name}={value}")).unwrap_or_default();
    let mut chosen = Vec::new();
    for &number in numbers {
        let adapter = all.get(number).ok_or(GpuError::NoSuchAdapter { number, count: all.len() })?;
        if let Some(Ok(granted)) = &granted
            && !granted.contains(&adapter)
        {
            return Err(GpuError::NotGranted { number, grant });
        }
        chosen.extend((!chosen.contains(&adapter)).then_some(adapter));
    }
    if chosen.is_empty() {
        chosen = granted
            .unwrap_or(Ok(usual))
            .map_err(|why| GpuError::UnmatchedGrant { grant: grant.clone(), why })?;
    }
    if chosen.is_empty() {
        return Err(GpuError::NoneGranted { grant });
    }
    Ok(chosen.into_iter().cloned().collect())
}

/// The adapters that a variable names, in its order, or why they cannot be told.
fn matched<'a>(
    all: &'a [Listed],
    usual: &[&'a Listed],
    (name, value): (&str, &str),
    variable: Variables,
) -> Result<Vec<&'a Listed>, &'static str> {
    let entries = Vec::from_iter(value.split(',').map(|entry| entry.trim().trim_matches(['"', '\''])));
    let entries = Vec::from_iter(
        entries.into_iter().take_while(|entry| !NONE.contains(&entry.to_lowercase().as_str())),
    );
    let of_nvidia = Vec::from_iter(all.iter().filter(|it| it.is_nvidia));
    let counted = if of_nvidia.is_empty() { usual } else { &of_nvidia };
    // Slurm counts all of a node's GPUs, even where it hides the others from the job.
    if name != CUDA && entries.len() == counted.len() {
        return Ok(counted.to_vec());
    }
    // CUDA counts from the fastest, which only among equals is along the bus.
    let is_by_bus = name != CUDA
        || variable("CUDA_DEVICE_ORDER").is_some_and(|order| order == "PCI_BUS_ID")
        || counted.iter().all(|it| it.name == counted[0].name);
    let is_ordered =
        entries.len() == counted.len() || is_by_bus && counted.iter().all(|it| !it.bus.is_empty());
    let find = |entry: &str| match entry.parse::<usize>() {
        Ok(nth) if nth >= counted.len() => Err("it names a GPU beyond the last adapter"),
        Ok(_) if !is_ordered => Err("its order of the GPUs cannot be told"),
        Ok(nth) => Ok(counted[nth]),
        Err(_) => {
            let found =
                counted.iter().filter(|it| it.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(entry)));
            if let [only] = Vec::from_iter(found)[..] {
                Ok(*only)
            } else {
                Err("no one adapter is known by that name")
            }
        }
    };
    entries.into_iter().map(find).collect()
}

#[cfg(test)]
mod tests {
    use wgpu::DeviceType;

    use super::*;

    /// Each letter is a model of NVIDIA's, and an integrated GPU comes last.
    fn numbers(models: &str, asked: &[usize], set: &[(&str, &str)]) -> Result<Vec<usize>, GpuError> {
        let adapter = |(number, model): (usize, char)| Listed {
            number,
            name: model.into(),
            kind: if model == 'i' { DeviceType::IntegratedGpu } else { DeviceType::DiscreteGpu },
            bus: format!("0000:0{number}:00.0"),
            nth_of_kind: 0,
            is_nvidia: model != 'i',
            uuid: Some(format!("GPU-{number}abc-def")),
        };
        let all = Vec::from_iter(models.chars().chain(['i']).enumerate().map(adapter));
        let variable = |name: &str| set.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        Ok(choose(&all, asked, variable)?.iter().map(|it| it.number).collect())
    }

    #[test]
    fn a_grant_is_followed_in_its_own_order() {
        assert_eq!(numbers("aaa", &[], &[]), Ok(vec![0, 1, 2]));
        assert_eq!(numbers("aaa", &[3, 1, 3], &[]), Ok(vec![3, 1]));
        assert_eq!(numbers("aaaa", &[], &[(CUDA, "3, 1,")]), Ok(vec![3, 1]));
        assert_eq!(numbers("ab", &[], &[(CUDA, "GPU-1ab")]), Ok(vec![1]));
        assert_eq!(numbers("ab", &[], &[(CUDA, "1"), ("CUDA_DEVICE_ORDER", "PCI_BUS_ID")]), Ok(vec![1]));
        assert_eq!(numbers("aaaa", &[], &[("SLURM_JOB_GPUS", "1,2"), ("SLURM_STEP_GPUS", "2")]), Ok(vec![2]));
        assert_eq!(numbers("aa", &[], &[("SLURM_JOB_GPUS", "5,7")]), Ok(vec![0, 1]), "the others are hidden");
        assert_eq!(numbers("aa", &[], &[("SLURM_JOB_GPUS", "5,7"), (CUDA, "1")]), Ok(vec![1]));
    }

    #[test]
    fn nothing_outside_a_grant_is_taken_and_an_unclear_one_needs_numbers() {
        for none in ["", "-1", "NoDevFiles"] {
            assert!(matches!(numbers("aa", &[], &[(CUDA, none)]), Err(GpuError::NoneGranted { .. })));
        }
        assert!(matches!(
            numbers("aaa", &[0], &[(CUDA, "1,2")]),
            Err(GpuError::NotGranted { number: 0, .. })
        ));
        assert_eq!(numbers("aa", &[3], &[]), Err(GpuError::NoSuchAdapter { number: 3, count: 3 }));
        for (models, unclear) in [("ab", "0"), ("aa", "2"), ("aa", "MIG-1abc"), ("aa", "GPU-")] {
            assert!(
                matches!(numbers(models, &[], &[(CUDA, unclear)]), Err(GpuError::UnmatchedGrant { .. })),
                "{unclear}"
            );
            assert_eq!(numbers(models, &[1], &[(CUDA, unclear)]), Ok(vec![1]));
        }
    }
}
