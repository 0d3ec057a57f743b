//! A user's model, whichever way it was saved.

use clipscope_model::{Architecture, Blueprint, Note, Shape, Tensor};

use crate::{
    BuiltModel, File, Form, FormatError, InputArray, Needs, Role, Stated, Trained, form,
    onnx::{Feed, Onnx},
    stated::Account,
};

const EXTENSIONS: [&str; 9] = ["onnx", "safetensors", "pt", "pth", "th", "ckpt", "tflite", "keras", "h5"];

/// Whether its name makes it likely to be a model, rather than data.
pub fn is_model_file(file: &File) -> bool {
    !file.base_name().starts_with('.')
        && (file.has_extension(&EXTENSIONS) || file.base_name() == "pytorch_model.bin")
}

/// What a model file turned out to hold.
#[derive(Debug)]
#[non_exhaustive]
pub enum Opened {
    Model(Model),
    /// Weights that cannot be run, and why not. They can still be analysed.
    Weights(Vec<Tensor>, FormatError),
}

impl Opened {
    /// Fails for weights that cannot be run.
    pub fn runnable(self) -> Result<Model, FormatError> {
        match self {
            Self::Model(model) => Ok(model),
            Self::Weights(_, why) => Err(why),
        }
    }
}

/// A model that is yet to meet its data: many take images of more than one size.
#[derive(Debug)]
pub struct Model {
    name: String,
    source: Source,
    notes: Vec<Note>,
    account: Box<Account>,
    pub(crate) origin: Box<Origin>,
    /// A distilled model has only the form that it was trained in.
    distilled: Option<Box<(Form, Trained)>>,
}

/// All that it takes to open a model again.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) file: File,
    pub(crate) architecture: Option<Architecture>,
    pub(crate) output: Option<String>,
    pub(crate) variant: Option<String>,
    pub(crate) is_known: bool,
}

#[derive(Debug)]
pub(crate) enum Source {
    /// With the output that the user chose.
    Onnx(Box<Onnx>, Option<String>),
    Weights(Box<Blueprint>),
    Checkpoint(Box<BuiltModel>),
}

impl Model {
    /// Whether its file holds codes already, so that it is scored as it is.
    pub fn is_quantized(&self) -> bool {
        matches!(&self.source, Source::Onnx(onnx, _) if onnx.is_quantized())
    }

    pub(crate) fn new(file: &File, source: Source, notes: Vec<String>, account: Account) -> Self {
        let notes = notes.into_iter().map(Note::info).collect();
        let origin =
            Origin { file: file.clone(), architecture: None, output: None, variant: None, is_known: false };
        Self {
            name: file.name.clone(),
            source,
            notes,
            account: account.into(),
            origin: origin.into(),
            distilled: None,
        }
    }

    /// The same model as the checkpoint of this name holds it.
    pub(crate) fn into_distilled(mut self, name: &str, input: Shape, form: Form, trained: Trained) -> Self {
        self.account.input = Some(input).filter(|&input| self.accepts(input));
        Self { name: name.to_owned(), distilled: Some((form, trained).into()), ..self }
    }

    /// Whether both were read from equal files, as a distilled checkpoint and its float model were.
    pub fn has_origin_of(&self, other: &Self) -> Result<bool, FormatError> {
        Ok(self.origin.file.bytes()? == other.origin.file.bytes()?)
    }

    /// For weights that are known to be what they are recognized as. They then take only their usual size
    /// and form, and nothing is noted as assumed.
    pub fn known(mut self, is_known: bool) -> Self {
        self.origin.is_known |= is_known;
        self
    }

    /// That of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a checkpoint of ours was trained with.
    pub fn trained(&self) -> Option<&Trained> {
        match (&self.distilled, &self.source) {
            (Some(distilled), _) => Some(&distilled.1),
            (None, Source::Checkpoint(built)) => built.trained.as_ref(),
            (None, Source::Onnx(..) | Source::Weights(_)) => None,
        }
    }

    /// What its files say about its inputs and classes.
    pub fn stated(&self) -> &Stated {
        &self.account.stated
    }

    /// The built-in architecture that it is, if that is known.
    pub fn architecture(&self) -> Option<String> {
        match &self.source {
            Source::Onnx(..) => None,
            Source::Weights(blueprint) => Some(blueprint.name()),
            Source::Checkpoint(built) => built.architecture.clone(),
        }
    }

    /// The images that it takes, or that such a model most often does.
    pub fn usual_input(&self) -> Option<Shape> {
        match &self.source {
            _ if self.account.input.is_some() => self.account.input,
            Source::Onnx(onnx, _) => onnx.usual_input(),
            Source::Weights(blueprint) => blueprint.usual_input(),
            Source::Checkpoint(built) => Some(built.network.input_shape()),
        }
    }

    /// Whether it takes images of this shape.
    pub fn accepts(&self, input: Shape) -> bool {
        match &self.source {
            Source::Onnx(onnx, _) => onnx.accepts(input),
            Source::Weights(_) if self.origin.is_known => self.usual_input() == Some(input),
            Source::Weights(blueprint) => blueprint.accepts(input),
            Source::Checkpoint(built) => built.network.input_shape() == input,
        }
    }

    /// The ways to run it on such images, the likeliest first. There is at least one.
    pub fn forms(&self, input: Shape) -> Vec<Form> {
        if let Some(distilled) = &self.distilled {
            return vec![distilled.0.clone()];
        }
        match &self.source {
            Source::Onnx(onnx, _) if onnx.outputs().len() == 1 => vec![Form::only()],
            Source::Onnx(_, Some(chosen)) => vec![Form::of_output((chosen, false))],
            Source::Onnx(onnx, None) => {
                onnx.candidates(Feed::Images(input)).into_iter().map(Form::of_output).collect()
            }
            Source::Weights(blueprint) => {
                let mut forms: Vec<Form> =
                    blueprint.variants(input).into_iter().map(Form::of_variant).collect();
                if self.origin.is_known || forms.len() == 1 {
                    forms = vec![Form { variant: None, is_unusual: false, ..forms.swap_remove(0) }];
                }
                forms
            }
            Source::Checkpoint(_) => vec![Form::only()],
        }
    }

    /// Narrows its forms to those that the user named.
    pub fn choose(mut self, output: Option<&str>, variant: Option<&str>) -> Result<Self, FormatError> {
        if let Some(distilled) = self.distilled.as_ref() {
            let (form, Origin { output: own_output, variant: own_variant, .. }) =
                (&distilled.0, &*self.origin);
            let differs = |asked: Option<&str>, own: Option<&String>| {
                asked.is_some_and(|asked| own.is_some_and(|own| own != asked))
            };
            if differs(output, form.output.as_ref().or(own_output.as_ref()))
                || differs(variant, form.variant.as_ref().or(own_variant.as_ref()))
            {
                return Err(FormatError::new(
                    &self.name,
                    "it was distilled with another output or variant. Leave those out",
                ));
            }
            if variant.is_some() {
                return self.choose(output, None);
            }
        }
        self.origin.output = output.map(str::to_owned).or(self.origin.output);
        self.origin.variant = variant.map(str::to_owned).or(self.origin.variant);
        match (output, &mut self.source) {
            (None, _) => {}
            (Some(name), Source::Onnx(onnx, chosen)) if onnx.outputs().contains(&name) => {
                (*self.account, *chosen) = (onnx.account(output)?, Some(name.to_owned()));
            }
            (Some(name), Source::Onnx(onnx, _)) => {
                let known = onnx.outputs().into_iter().map(|name| Form::of_output((name, false)));
                return Err(form::unknown(&self.name, "output", name, known.collect()));
            }
            (Some(name), _) => return Err(form::unknown(&self.name, "output", name, Vec::new())),
        }
        if let Some(name) = variant {
            let Source::Weights(blueprint) = &self.source else {
                return Err(form::unknown(&self.name, "variant", name, Vec::new()));
            };
            self.source = Source::Weights(self.variant(blueprint, name, self.usual_input())?.into());
        }
        Ok(self)
    }

    fn variant(
        &self,
        blueprint: &Blueprint,
        name: &str,
        input: Option<Shape>,
    ) -> Result<Blueprint, FormatError> {
        blueprint.choose(name).ok_or_else(|| {
            let known = blueprint.variants(input.unwrap_or(Shape::new(1, 1, 1)));
            form::unknown(&self.name, "variant", name, known.into_iter().map(Form::of_variant).collect())
        })
    }

    /// Builds its graph for images of this shape. If its file leaves a choice, the likeliest is taken.
    pub fn build(&self, input: Shape) -> Result<BuiltModel, FormatError> {
        self.build_as(input, &self.forms(input)[0])
    }

    /// What data must hold to run it, if it is an ONNX model. Any other takes images.
    pub fn needs(&self) -> Option<Needs> {
        if let Source::Onnx(onnx, _) = &self.source { Some(onnx.needs()) } else { None }
    }

    /// Builds its graph for the arrays that [`read_inputs`](crate::read_inputs) has found.
    pub fn build_for(&self, arrays: &[InputArray]) -> Result<BuiltModel, FormatError> {
        let Source::Onnx(onnx, chosen) = &self.source else {
            return Err(FormatError::new(
                &self.name,
                "it takes images, and no arrays by name. Give it images",
            ));
        };
        self.import(onnx, Feed::Arrays(arrays), chosen.as_ref()).map(|built| self.with_record(built))
    }

    fn with_record(&self, built: BuiltModel) -> BuiltModel {
        BuiltModel { trained: self.trained().cloned(), ..built }
    }

    fn import(&self, onnx: &Onnx, feed: Feed, output: Option<&String>) -> Result<BuiltModel, FormatError> {
        let output = output.map_or_else(|| onnx.candidates(feed)[0].0, String::as_str);
        let mut built = onnx.import(feed, output)?;
        // A row that the user names holds what labels are compared with.
        let is_chosen = matches!(&self.source, Source::Onnx(_, Some(_)));
        let is_row =
            built.network.nodes()[built.network.output()].shape.pixels() == 1 && built.network.classes() > 1;
        for port in built.interface.outputs.iter_mut().filter(|port| port.name == output) {
            if is_row && port.role != Role::Integers && is_chosen {
                port.role = Role::Scores;
            }
            if matches!(port.role, Role::Scores | Role::Row) && onnx.outputs().len() > 1 {
                built.notes.push(Note::info(format!("the scores are taken from the output \"{output}\"")));
            }
        }
        Ok(built)
    }

    /// Builds the graph of one of its forms.
    pub fn build_as(&self, input: Shape, form: &Form) -> Result<BuiltModel, FormatError> {
        let mut built = match &self.source {
            Source::Onnx(onnx, chosen) => {
                self.import(onnx, Feed::Images(input), form.output.as_ref().or(chosen.as_ref()))?
            }
            Source::Weights(blueprint) => {
                let chosen = form
                    .variant
                    .as_ref()
                    .map(|name| self.variant(blueprint, name, Some(input)))
                    .transpose()?;
                let blueprint = chosen.as_ref().unwrap_or(blueprint);
                let failed = |error| FormatError::new(&self.name, error);
                let built = blueprint.build(input).map_err(failed)?;
                let taken = Note::info(format!("the weights are taken as {}", built.description));
                BuiltModel {
                    architecture: Some(blueprint.name()),
                    notes: if self.origin.is_known || self.distilled.is_some() {
                        Vec::new()
                    } else {
                        vec![taken]
                    },
                    ..BuiltModel::new(built.graph).map_err(failed)?
                }
            }
            Source::Checkpoint(built) if self.accepts(input) => (**built).clone(),
            Source::Checkpoint(_) => {
                return Err(FormatError::new(&self.name, format!("it was not trained on {input} images")));
            }
        };
        built.notes.splice(..0, self.notes.iter().chain(&self.account.notes).cloned());
        built.form = form.clone();
        Ok(self.with_record(built))
    }
}
