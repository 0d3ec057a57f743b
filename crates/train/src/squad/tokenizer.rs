//! A model's tokenizer, checked against its embeddings.

use clipscope_formats::Bert;
use tokenizers::{
    Encoding, models::wordpiece::WordPiece, normalizers::BertNormalizer,
    pre_tokenizers::bert::BertPreTokenizer,
};

use crate::TrainError;

/// Embeddings are often padded to a multiple of this.
const MOST_SPARE_ROWS: usize = 128;

pub(super) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    model: String,
    /// These are the ids of `[CLS]` and `[SEP]`.
    pub(super) marks: [u32; 2],
}

impl Tokenizer {
    pub(super) fn of(model: &Bert) -> Result<Self, TrainError> {
        let refuse = |cause: String| refusal(model.name(), &cause);
        let mut inner = parse(model).map_err(|error| refuse(format!("cannot be read ({error})")))?;
        // A saved tokenizer remembers how it last cut and padded, which would spoil the windows.
        inner
            .with_padding(None)
            .with_truncation(None)
            .map_err(|error| refuse(format!("cannot be used ({error})")))?;
        inner.set_encode_special_tokens(true);
        let tokens = inner.get_vocab(true).into_values().max().map_or(0, |last| last as usize + 1);
        let rows = model.config().vocabulary;
        if tokens > rows || tokens + MOST_SPARE_ROWS <= rows {
            return Err(refuse(format!("has {tokens} tokens, but its weights have {rows}")));
        }
        let mark = |mark: &str| inner.token_to_id(mark).ok_or_else(|| refuse(format!("has no {mark} token")));
        Ok(Self { marks: [mark("[CLS]")?, mark("[SEP]")?], inner, model: model.name().to_owned() })
    }

    /// The encoding's offsets count bytes, not characters.
    pub(super) fn encode(&self, text: &str) -> Result<Encoding, TrainError> {
        self.inner.encode(text, false).map_err(|error| refusal(&self.model, &format!("failed ({error})")))
    }
}

fn refusal(model: &str, cause: &str) -> TrainError {
    TrainError::Input(format!(
        "{model}: its tokenizer {cause}. Give it the tokenizer.json or vocab.txt that was saved with its weights"
    ))
}

fn parse(model: &Bert) -> tokenizers::Result<tokenizers::Tokenizer> {
    let text = model.tokenizer().trim_end();
    if text.trim_start().starts_with('{') {
        return tokenizers::Tokenizer::from_bytes(text);
    }
    let mut tokenizer = tokenizers::Tokenizer::new(
        WordPiece::builder().vocab(WordPiece::read_bytes(text.as_bytes())?).build()?,
    );
    tokenizer.with_normalizer(Some(BertNormalizer::new(true, true, None, model.is_uncased())))?;
    tokenizer.with_pre_tokenizer(Some(BertPreTokenizer));
    Ok(tokenizer)
}
