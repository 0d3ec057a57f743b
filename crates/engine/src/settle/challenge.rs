//! Tests of the best explanation against ones that Clipscope would not assume, but would ask about.

use std::rc::Rc;

use clipscope_experiment::words::percent;
use clipscope_model::{Note, Question};

use super::{
    evidence::{DECISIVE, Support},
    inputs::{Circumstances, Input, Scaling},
    questions::{own_figures, question},
    race::{Build, Race, Trial, work_of},
    search::SMALL_MODEL,
    votes::Places,
};
use crate::{Error, Monitor};

const FEW_CLASSES: usize = 32;
/// The most steps that the search takes away from a guess, for a small model.
const LONGEST_CLIMB: usize = 6;
/// Other images than a model's own can favour other steps by a few points, so a config yields only to more.
const CONTRADICTION: f64 = 0.1;
/// A large model that does this well is not run again to test its config.
const SOUND_ACCURACY: f64 = 0.6;

impl<M: Monitor> Race<'_, M> {
    /// The support of both on the same images, if the challenger gets clearly more of them right.
    async fn gain(&mut self, best: &Trial, challenger: &Trial) -> Result<Option<[Support; 2]>, Error> {
        if challenger.input == best.input && Rc::ptr_eq(&challenger.build, &best.build) {
            return Ok(None);
        }
        let mut pair = [best.clone(), challenger.clone()];
        self.extend(&mut pair, challenger.answers.len().max(best.answers.len())).await?;
        let supports = <[Support; 2]>::try_from(self.supports(&pair)).ok();
        Ok(supports.filter(|[own, other]| other.right > own.right && other.differs_from(own)))
    }

    /// A guess that its own neighbours beat is only the least wrong of those that were tried.
    pub(super) async fn check_neighbours(&mut self, model: &str, best: &Trial) -> Result<(), Error> {
        let (mut leader, inverted) = (best.clone(), best.input.inverted());
        for step in 0..if work_of(&best.build) <= SMALL_MODEL { LONGEST_CLIMB } else { 1 } {
            let around = leader.input.neighbours().into_iter().chain(inverted.clone().filter(|_| step == 0));
            let trials =
                [leader.clone()].into_iter().chain(around.map(|input| Trial::new(&best.build, input)));
            let next = self.run(trials.collect()).await?.swap_remove(0);
            if std::mem::replace(&mut leader, next).input == leader.input
                || Some(&leader.input) == inverted.as_ref()
            {
                break;
            }
        }
        let Some(supports) = self.gain(best, &leader).await? else { return Ok(()) };
        let (data, [usual, other]) = (&self.data.name, supports.map(|support| percent(support.accuracy())));
        let question = match Some(&leader.input) == inverted.as_ref() {
            true => Question::new(
                format!("{model} gets {usual} of {data} right, and {other} with black and white exchanged"),
                [Note::advice("Invert the images"), own_figures()],
            ),
            false => Question::new(
                format!(
                    "{model}: its mean and std may be none of the usual ones. On {data} the best of those give {usual}, and others give {other}"
                ),
                [own_figures(), leader.answer(&[]), best.answer(&[])],
            ),
        };
        Err(Error::Question(question))
    }

    /// Where the data has few of the classes, a wrong input gains by favouring them. So to replace the `likeliest`,
    /// the best must also tell those classes from each other better.
    pub(super) async fn check_subset(
        &mut self,
        model: &str,
        best: &Trial,
        likeliest: &Trial,
        places: &Places,
    ) -> Result<(), Error> {
        let present: Vec<u32> = places.values().flatten().copied().collect();
        let is_few = (2..=best.build.model.network.classes() / 2).contains(&present.len())
            && present.len() <= FEW_CLASSES;
        if !is_few || best.input.guess.is_none() || best.input == likeliest.input {
            return Ok(());
        }
        let usual = Trial::new(&best.build, likeliest.input.clone());
        let mut pair = [best.clone(), usual];
        self.extend(&mut pair, best.answers.len()).await?;
        let place_of = |label: &u32| {
            present.iter().position(|&place| Some(place) == places[label]).map(|nth| nth as u32)
        };
        let truths: Vec<Option<u32>> =
            self.probes.labels[..best.answers.len()].iter().map(place_of).collect();
        let [own, other] =
            pair.each_ref().map(|trial| Support::new(&trial.answers.among(&present), &truths, 0.0));
        let [gain, loss] =
            [&pair[0], &pair[1]].map(|trial| self.weigh(trial, truths.len()).support().clone());
        if own.evidence_over(&other) > 0.0 || !gain.differs_from(&loss) || loss.skill() < 0.5 * gain.skill() {
            return Ok(());
        }
        let cause = format!(
            "{model}: nothing says how its input is normalized, and {} has too few of its classes to show that",
            self.data.name
        );
        Err(Error::Question(question(cause, &pair)))
    }

    /// A config can be left over from the model that this one was made from. `plain` is the model without its steps.
    pub(super) async fn check_config(
        &mut self,
        [model, source]: [&str; 2],
        best: &Trial,
        plain: Option<Build>,
        circumstances: &Circumstances,
    ) -> Result<(), Error> {
        if self.weigh(best, best.answers.len()).support().accuracy() >= SOUND_ACCURACY
            && work_of(&best.build) > SMALL_MODEL
        {
            return Ok(());
        }
        let mut inputs = vec![best.input.clone()];
        if matches!(circumstances.scaling, Scaling::Stated(_)) {
            let usual = Circumstances { scaling: Scaling::Unknown, ..circumstances.clone() }
                .inputs(&self.data.test)?;
            let others = usual.into_iter().filter(|input| input.normalization != best.input.normalization);
            inputs.extend(others.map(|input| Input { handicap: input.handicap + DECISIVE, ..input }));
        }
        let mut trials = vec![best.clone()];
        trials.extend(inputs[1..].iter().map(|input| Trial::new(&best.build, input.clone())));
        if let Some(plain) = plain.map(|build| Rc::new(Build { handicap: DECISIVE, ..build })) {
            trials.extend(inputs.into_iter().map(|input| Trial::new(&plain, input)));
        }
        let leader = self.run(trials).await?.swap_remove(0);
        let gain = self.gain(best, &leader).await?.map(|supports| supports.map(|support| support.accuracy()));
        let Some([stated, other]) = gain.filter(|[stated, other]| other - stated > CONTRADICTION) else {
            return Ok(());
        };
        let cause = format!(
            "{model}: {source} may not be true of it. On {} it gets {} right as that says, and {} in another way",
            self.data.name,
            percent(stated),
            percent(other)
        );
        let mut keep = best.answer(&[best, &leader]);
        keep.text = format!("Keep to {source}");
        Err(Error::Question(Question::new(cause, [leader.answer(&[best, &leader]), keep])))
    }
}
