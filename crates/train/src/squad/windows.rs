//! Each question beside overlapping parts of its context: `[CLS] question [SEP] part [SEP]`.

use std::{ops::Range, sync::Arc};

use clipscope_engine::Error;
use clipscope_experiment::Augmentation;
use clipscope_formats::Question;

use super::tokenizer::Tokenizer;
use crate::{
    TrainError,
    feed::{Batch, Draw, Load},
};

const LONGEST_QUESTION: usize = 64;
/// Each window has one `[CLS]` and two `[SEP]`.
const MARKS: usize = 3;
/// A batch has a row of floats for each window: its length, the start of its context, and then its tokens, padded.
const ROW_HEAD: usize = 2;

#[derive(Debug)]
pub(crate) struct Windows {
    pub(crate) max_length: usize,
    pub(super) questions: Vec<Question>,
    pub(super) windows: Vec<Window>,
    /// The most tokens that a question keeps.
    pub(super) longest_question: usize,
    /// This many questions were cut to that length.
    pub(super) shortened: usize,
}

#[derive(Debug)]
pub(super) struct Window {
    pub(super) question: usize,
    ids: Vec<u32>,
    /// The context starts at this index of `ids`.
    pub(super) context_start: usize,
    /// Each token of the whole context has its byte range here. `part` tells which of them are in this window.
    offsets: Arc<[(usize, usize)]>,
    pub(super) part: Range<usize>,
    /// These index the answer's first and last token. Both point at `[CLS]` unless the whole answer is in this window.
    labels: [u32; 2],
}

impl Window {
    /// The bytes of the context that a span of `ids` covers, both ends included.
    pub(super) fn bytes(&self, [first, last]: [usize; 2]) -> Range<usize> {
        let offsets = |token: usize| self.offsets[self.part.start + token - self.context_start];
        offsets(first).0..offsets(last).1
    }
}

impl Windows {
    /// `max_length` must leave a few tokens beside `overlap`.
    pub(super) fn cut(
        questions: Vec<Question>,
        tokenizer: &Tokenizer,
        [max_length, overlap]: [usize; 2],
    ) -> Result<Self, TrainError> {
        let (mut windows, [opening, separator]) = (Vec::new(), tokenizer.marks);
        let longest_question = LONGEST_QUESTION.min((max_length - MARKS - overlap) / 2);
        let (mut numbers, mut shortened) = (0.., 0);
        for group in questions.chunk_by(|a, b| a.context == b.context) {
            let context = tokenizer.encode(&group[0].context)?;
            let offsets: Arc<[_]> = context.get_offsets().into();
            for (question, nth) in group.iter().zip(&mut numbers) {
                let asked = tokenizer.encode(&question.text)?;
                shortened += usize::from(asked.len() > longest_question);
                let asked = &asked.get_ids()[..asked.len().min(longest_question)];
                let (context_start, room) = (asked.len() + 2, max_length - MARKS - asked.len());
                let answer = question.span.as_ref().map_or(0..0, |span| {
                    offsets.partition_point(|token| token.1 <= span.start)
                        ..offsets.partition_point(|token| token.0 < span.end)
                });
                for part in parts(offsets.len(), room, overlap) {
                    let is_here = !answer.is_empty() && part.start <= answer.start && answer.end <= part.end;
                    let place = |token: usize| (context_start + token - part.start) as u32;
                    windows.push(Window {
                        question: nth,
                        ids: [
                            &[opening],
                            asked,
                            &[separator],
                            &context.get_ids()[part.clone()],
                            &[separator],
                        ]
                        .concat(),
                        context_start,
                        offsets: offsets.clone(),
                        labels: if is_here { [place(answer.start), place(answer.end - 1)] } else { [0; 2] },
                        part,
                    });
                }
            }
        }
        Ok(Self { max_length, questions, windows, longest_question, shortened })
    }

    /// The number of tokens in the longest window.
    pub(crate) fn longest(&self) -> usize {
        self.windows.iter().map(|window| window.ids.len()).max().unwrap_or(0)
    }
}

/// Cuts a context of `len` tokens into overlapping parts. Even an empty context has one.
fn parts(len: usize, room: usize, overlap: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len.saturating_sub(overlap).max(1))
        .step_by(room - overlap)
        .map(move |start| start..len.min(start + room))
}

impl Load for Windows {
    fn count(&self) -> usize {
        self.windows.len()
    }

    fn load(&self, samples: &[usize], _: Draw, _: Augmentation) -> Result<Batch, Error> {
        let windows = samples.iter().map(|&sample| &self.windows[sample]);
        let row = |window: &Window| {
            let head = [window.ids.len(), window.context_start].map(|figure| figure as f32);
            let mut row: Vec<f32> = head.into_iter().chain(window.ids.iter().map(|&id| id as f32)).collect();
            row.resize(ROW_HEAD + self.max_length, 0.0);
            row
        };
        Ok(Batch {
            inputs: windows.clone().flat_map(row).collect(),
            labels: windows.flat_map(|window| window.labels).collect(),
            samples: samples.to_vec(),
        })
    }
}

/// A batch's windows end to end. With no padding, no work is wasted and no clip is skewed.
#[derive(Debug, Default)]
pub(crate) struct Tokens {
    /// Each token has a row in three embedding tables: its word, its position, and 1 if it is in the context.
    pub(crate) rows: [Vec<usize>; 3],
    /// Each window's tokens lie in one of these ranges.
    pub(crate) spans: Vec<Range<usize>>,
}

impl Tokens {
    pub(crate) fn of_batch(inputs: &[f32], max_length: usize) -> Self {
        let Self { rows: [mut words, mut positions, mut segments], mut spans } = Self::default();
        for row in inputs.chunks(ROW_HEAD + max_length) {
            let (len, context_start) = (row[0] as usize, row[1] as usize);
            spans.push(words.len()..words.len() + len);
            words.extend(row[ROW_HEAD..][..len].iter().map(|&id| id as usize));
            positions.extend(0..len);
            segments.extend((0..len).map(|position| usize::from(position >= context_start)));
        }
        Self { rows: [words, positions, segments], spans }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn parts_overlap_and_the_last_one_reaches_the_end() {
        let parts = |len| super::parts(len, 10, 4).map(|part| (part.start, part.end)).collect::<Vec<_>>();
        assert_eq!(parts(0), [(0, 0)]);
        assert_eq!(parts(10), [(0, 10)]);
        assert_eq!(parts(11), [(0, 10), (6, 11)]);
        assert_eq!(parts(22), [(0, 10), (6, 16), (12, 22)]);
    }
}
