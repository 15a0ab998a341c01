"""Exports pretrained Hugging Face models with no inputs given, and compares each file with its model at other sizes.

    python scripts/check_pretrained.py [--opset 20] [NAME ...]

It downloads the models. Decoders must also generate the same 32 tokens as PyTorch, for a padded batch too.
"""

import argparse
import importlib.util
import re
from collections import Counter

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

import onnxport
from onnxport.exporters.pytorch import huggingface

DETR = "facebook/detr-resnet-50"
NAMES = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    DETR,
    "openai/whisper-tiny",
    "facebook/wav2vec2-base-960h",
]
PROMPTS = ["The capital of France is", "In the beginning of the story, a small dog and an old cat"]
OTHER_SIZES = {"batch": 3, "sequence": 23, "decoder_sequence": 11, "height": 300, "width": 190}
NEW_TOKENS = 32


def detr_without_timm():
    """The checkpoint's weights, with its backbone moved from timm's ResNet to the same one in transformers."""
    backbone = transformers.ResNetConfig(out_indices=[1, 2, 3, 4])
    config = transformers.DetrConfig.from_pretrained(DETR)
    config.backbone_config = backbone
    renames = [
        (r"model\.conv1\.", "model.embedder.embedder.convolution."),
        (r"model\.bn1\.", "model.embedder.embedder.normalization."),
        (r"layer(\d)\.(\d+)\.", lambda found: f"encoder.stages.{int(found[1]) - 1}.layers.{found[2]}."),
        (r"\.conv(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.convolution."),
        (r"\.bn(\d)\.", lambda found: f".layer.{int(found[1]) - 1}.normalization."),
        (r"downsample\.0", "shortcut.convolution"),
        (r"downsample\.1", "shortcut.normalization"),
    ]
    weights = {}
    for name, weight in load_file(hf_hub_download(DETR, "model.safetensors")).items():
        for old, new in renames if "backbone" in name else ():
            name = re.sub(old, new, name)
        weights[name] = weight
    model, found = transformers.DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    assert not found["missing_keys"], found["missing_keys"]
    return model


def largest_error(result, model):
    """On inputs that the export has not seen, as a share of each output's largest value."""
    rng, inputs = np.random.default_rng(1), {}
    for tensor in result.inputs:
        sizes = OTHER_SIZES | ({"sequence": 23456} if tensor.name == "input_values" else {})
        shape = [sizes.get(dim, dim) for dim in tensor.shape]
        if tensor.dtype == "float32":
            inputs[tensor.name] = rng.standard_normal(shape, np.float32)
        elif tensor.name.endswith("input_ids"):
            inputs[tensor.name] = rng.integers(5, 20000, shape)
        else:
            inputs[tensor.name] = (np.arange(shape[1]) < np.array([[23], [9], [1]])).astype(np.int64)
    with torch.no_grad():
        want = model(**{name: torch.from_numpy(array) for name, array in inputs.items()})
    got = result(**inputs)
    pairs = zip(got if isinstance(got, tuple) else [got], (want[x.name].numpy() for x in result.outputs), strict=True)
    return max(np.abs(a - b).max() / np.abs(b).max() for a, b in pairs)


def greedy(result, ids, mask):
    pasts = [tensor for tensor in result.inputs if tensor.name.startswith("past_key_values")]
    cache = [np.zeros((len(ids), past.shape[1], 0, past.shape[3]), np.float32) for past in pasts]
    new = ids
    for _ in range(NEW_TOKENS):
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -new.shape[1] :]
        logits, *cache = result(new, mask, positions, *cache)
        new = logits[:, -1:].argmax(-1)
        ids, mask = np.hstack([ids, new]), np.hstack([mask, np.ones_like(new)])
    return ids


def generates_the_same(result, model, name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model.generation_config.eos_token_id = None
    for prompts in (PROMPTS[:1], PROMPTS):
        batch = tokenizer(prompts, padding=True, return_tensors="pt")
        want = model.generate(**batch, max_new_tokens=NEW_TOKENS, do_sample=False).numpy()
        if not np.array_equal(greedy(result, batch["input_ids"].numpy(), batch["attention_mask"].numpy()), want):
            return False
    return True


def check(name, opset):
    if name == DETR and not importlib.util.find_spec("timm"):
        source = model = detr_without_timm()
    else:
        source, model = f"hf:{name}", huggingface.load(name, trust_code=False)
    result = onnxport.export(source, opset=opset)
    if any(tensor.name.startswith("past_key_values") for tensor in result.inputs):
        ok = generates_the_same(result, model, name)
        finding = f"{NEW_TOKENS} greedy tokens {'equal' if ok else 'differ from'} PyTorch's"
    else:
        error = largest_error(result, model)
        ok, finding = error < 1e-3, f"largest error {error:.1e}"
    counts = Counter(node.op_type for node in result.to_proto().graph.node)
    fused = {op: counts[op] for op in ("Attention", "RMSNormalization", "RotaryEmbedding") if counts[op]}
    print(f"{name}: {len(result.report.probes)} probes, {finding}, {counts.total()} nodes {fused or ''}")
    print(*(f"    {line}" for line in [*result.inputs[:4], *result.report.notes]), sep="\n", flush=True)
    return ok


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--opset", type=int, default=20)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    passed = 0
    with onnxport.keep_worker():
        for name in options.names:
            try:
                passed += check(name, options.opset)
            except onnxport.ExportError as error:
                print(f"{name}: {error}", flush=True)
    print(f"{passed} of {len(options.names)} passed")
    raise SystemExit(0 if passed == len(options.names) else 1)


if __name__ == "__main__":
    main()
