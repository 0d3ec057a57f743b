"""BERT and DistilBERT in `transformers`.

bert.py tiny FOLDER              saves two made-up models, their questions, and what three steps make of them
bert.py hidden MODEL DATA FILE   saves the last hidden states of a file's first window
bert.py score MODEL DATA COUNT   prints the exact match and the F1 of its first questions
"""

import json
import random
import re
import string
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import save_file

Json = dict[str, Any]

NAMES = ["Ada", "Björn", "Chen", "Dara"]
THINGS = ["lamp", "kettle", "violin", "map", "ladder", "teapot"]
PLACES = ["attic", "cellar", "old barn", "café"]
PIECES = "ada bjorn chen dara lamp kettle violin map ladder tea ##pot attic cellar old barn cafe keeps a in the . ?"


def questions(data: Path) -> list[Json]:
    articles = json.loads(data.read_text(encoding="utf-8"))["data"]
    return [{**it, "context": p["context"]} for a in articles for p in a["paragraphs"] for it in p["qas"]]


def windows(tokenizer: Any, question: Json, length: int) -> list[Json]:
    """Each has its inputs, its context's offsets by token, and the tokens of its answer."""
    cut = tokenizer(
        question["question"],
        question["context"],
        truncation="only_second",
        max_length=length,
        stride=length // 3,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    start = question["answers"][0]["answer_start"]
    end = start + len(question["answers"][0]["text"])
    found = []
    for nth, offsets in enumerate(cut["offset_mapping"]):
        context = {token: offsets[token] for token, part in enumerate(cut.sequence_ids(nth)) if part == 1}
        inside = [token for token, (first, last) in context.items() if last > start and first < end]
        is_whole = inside and context[inside[0]][0] <= start and context[inside[-1]][1] >= end
        inputs = {key: torch.tensor([cut[key][nth]]) for key in ("input_ids", "token_type_ids") if key in cut}
        found.append(
            {"inputs": inputs, "context": context, "labels": (inside[0], inside[-1]) if is_whole else (0, 0)}
        )
    return found


def run(model: Any, window: Json, **labels: torch.Tensor) -> Any:
    has_segments = model.config.model_type == "bert"
    return model(
        **{key: it for key, it in window["inputs"].items() if has_segments or key == "input_ids"}, **labels
    )


def marks(right: str, answer: str) -> tuple[float, float]:
    """The exact match and the F1."""
    bare = (text.lower().translate(str.maketrans("", "", string.punctuation)) for text in (right, answer))
    wanted, given = (re.sub(r"\b(a|an|the)\b", " ", text).split() for text in bare)
    common = (Counter(wanted) & Counter(given)).total()
    return float(wanted == given), 2 / (len(wanted) / common + len(given) / common) if common else 0


@torch.no_grad()
def score(model: Any, tokenizer: Any, asked: list[Json], length: int) -> Json:
    totals = np.zeros(2)
    for question in asked:
        spans = []
        for window in windows(tokenizer, question, length):
            output, context = run(model, window), window["context"]
            starts, ends = output.start_logits[0].tolist(), output.end_logits[0].tolist()
            pairs = [
                (first, last) for first in context for last in range(first, first + 30) if last in context
            ]
            spans += [
                (starts[first] + ends[last], context[first][0], context[last][1]) for first, last in pairs
            ]
        _, start, end = max(spans)
        answer = question["context"][start:end]
        totals += np.max([marks(it["text"], answer) for it in question["answers"]], axis=0)
    return dict(zip(("exact", "f1"), (totals / len(asked)).tolist(), strict=True))


def made_up(articles: int, draw: random.Random) -> Json:
    def paragraph() -> Json:
        context, asked = "", []
        for thing in draw.sample(THINGS, draw.randint(2, 6)):
            context += f"{draw.choice(NAMES)} keeps a {thing} in the "
            place = draw.choice(PLACES)
            answers = [{"text": place, "answer_start": len(context)}]
            asked.append({"question": f"Where is the {thing}?", "answers": answers})
            context += f"{place}. "
        return {"context": context, "qas": asked[::2]}

    return {"data": [{"title": str(nth), "paragraphs": [paragraph()]} for nth in range(articles)]}


def fine_tune(model: Any, all_windows: list[Json]) -> list[float]:
    """Three steps on all windows at once, with no dropout."""
    matrices, rows = (
        [it for it in model.parameters() if (it.dim() > 1) == wanted] for wanted in (True, False)
    )
    optimizer = torch.optim.AdamW(
        [{"params": matrices}, {"params": rows, "weight_decay": 0}], 0.01, weight_decay=0.5
    )
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, 3)
    losses = []
    for _ in range(3):
        optimizer.zero_grad()
        labelled = [(it, *torch.tensor(it["labels"])[:, None]) for it in all_windows]
        loss = torch.stack(
            [run(model, it, start_positions=a, end_positions=b).loss for it, a, b in labelled]
        ).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return losses


def tiny(folder: Path) -> None:
    draw, length = random.Random(0), 32
    (folder / "squad").mkdir(parents=True, exist_ok=True)
    for name, articles in (("train", 10), ("dev", 8)):
        (folder / f"squad/{name}.json").write_text(json.dumps(made_up(articles, draw)) + "\n")
    train, dev = (questions(folder / f"squad/{name}.json") for name in ("train", "dev"))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "where", "is", *PIECES.split()]
    tokenizer = transformers.BertTokenizer(vocab={word: nth for nth, word in enumerate(words)})
    shared = {"vocab_size": len(words), "max_position_embeddings": length}
    configs = {
        "bert": transformers.BertConfig(
            hidden_size=12, intermediate_size=20, num_hidden_layers=2, num_attention_heads=3, **shared
        ),
        "distilbert": transformers.DistilBertConfig(dim=12, hidden_dim=20, n_layers=2, n_heads=2, **shared),
    }
    for name, config in configs.items():
        torch.manual_seed(0)
        model = transformers.AutoModelForQuestionAnswering.from_config(config).eval()
        for parameter in model.parameters():
            parameter.data += 0.3 * torch.randn_like(parameter)
        model.save_pretrained(folder / name)
        if name == "bert":
            tokenizer.backend_tokenizer.save(str(folder / name / "tokenizer.json"), pretty=False)
        else:
            (folder / name / "vocab.txt").write_text("\n".join(words) + "\n")
        all_windows = [it for question in train for it in windows(tokenizer, question, length)]
        expected = {"before": score(model, tokenizer, dev, length), "windows": len(all_windows)}
        expected |= {"losses": fine_tune(model, all_windows), "after": score(model, tokenizer, dev, length)}
        (folder / f"{name}-expected.json").write_text(json.dumps(expected) + "\n")
        save_file(model.state_dict(), folder / f"{name}-trained.safetensors")


def main(task: str, *arguments: str) -> None:
    if task == "tiny":
        return tiny(Path(arguments[0]))
    name, data, last = arguments
    tokenizer, asked = transformers.AutoTokenizer.from_pretrained(name), questions(Path(data))
    if task == "hidden":
        output = run(
            transformers.AutoModel.from_pretrained(name).eval(), windows(tokenizer, asked[0], 384)[0]
        )
        return np.save(last, output.last_hidden_state[0].detach().numpy())
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(name).eval()
    return print(json.dumps(score(model, tokenizer, asked[: int(last)], 384)))


if __name__ == "__main__":
    main(*sys.argv[1:])
