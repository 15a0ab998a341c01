"""Exports architectures of `transformers`, drawn at random and built small with random weights, with no inputs given.

    python scripts/sweep_transformers.py [--count 40] [--seed 0] [--opset 20] [--log FILE] [--only TYPE ...]

An architecture counts if it can be built small and runs on the inputs that onnxport makes up. The others are listed as
"not built" and "no example". It passes if its file agrees with it at sizes other than the example's.
 With `--log`, the sweep goes on from where it stopped.
"""

import argparse
import json
import random
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import torch
import transformers
from transformers.models.auto import modeling_auto

import onnxport

MAX_WEIGHTS = 40e6

SMALL = {
    64: "hidden_size d_model n_embd embedding_size emb_dim word_embed_proj_dim projection_dim pooler_hidden_size",
    96: "intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim ffn_hidden_size shared_intermediate_size",
    32: "moe_intermediate_size shared_expert_intermediate_size kv_lora_rank q_lora_rank",
    16: "head_dim d_kv v_head_dim kv_channels mamba_chunk_size chunk_size mamba_d_state state_size",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim",
    4: "num_attention_heads num_key_value_heads n_head n_heads num_heads encoder_attention_heads "
    "decoder_attention_heads num_experts num_local_experts n_routed_experts moe_num_experts",
    2: "num_hidden_layers n_layer n_layers num_layers num_decoder_layers encoder_layers decoder_layers "
    "num_experts_per_tok moe_k",
    1: "n_group topk_group first_k_dense_replace",
    1000: "vocab_size",
    128: "image_size",
}
LIMITS = {name: limit for limit, names in SMALL.items() for name in names.split()}


def shrunk(settings):
    """Sizes cut down to `LIMITS`. What depends on them is left out, for the config to work out again."""
    small = {}
    for name, value in settings.items():
        if isinstance(value, dict) and name.endswith("config"):
            small[name] = shrunk(value)
        elif type(value) is int and name in LIMITS:
            small[name] = min(value, LIMITS[name])
        elif type(value) is int and name.endswith("token_id") and value >= LIMITS["vocab_size"]:
            small[name] = value % 997
        elif not name.endswith("layer_types") and name != "qk_head_dim":
            small[name] = value
    if "qk_rope_head_dim" in small:
        small.pop("head_dim", None)
    return small


def build(model_type):
    """With a head for text generation where there is one. Sizes that do not fit together fall back on fewer changes."""
    name = modeling_auto.MODEL_MAPPING_NAMES[model_type]
    name = name if isinstance(name, str) else name[0]
    default = transformers.AutoConfig.for_model(model_type)
    is_decoder = model_type not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not default.is_encoder_decoder
    if is_decoder:
        name = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(model_type, name)
    model_class, settings = getattr(transformers, name), default.to_dict()
    small = shrunk(settings)
    fewer_layers = {key: small[key] for key in settings.keys() & SMALL[2].split()}
    for chosen in (small, fewer_layers, {}):
        with suppress(Exception):
            config = type(default)(**{key: value for key, value in chosen.items() if key != "model_type"})
            with torch.device("meta"):
                weights = model_class(config).num_parameters()
            if weights <= MAX_WEIGHTS:
                torch.manual_seed(0)
                yield model_class(config).float().eval()


def outcome(model_type, opset):
    skipped = "not built", ""
    try:
        models = build(model_type)
        model = next(models, None)
    except Exception as error:
        return "not built", str(error)
    while model is not None:
        try:
            result = onnxport.export(model, opset=opset)
        except onnxport.UsageError as error:
            model, skipped = next(models, None), ("no example", str(error))
        except onnxport.ExportError as error:
            return "refused", str(error)
        else:
            sizes = {str(probe.sizes) for probe in result.report.probes if probe.status != "skipped"}
            shown = "; ".join([*map(str, result.inputs[:4]), *result.report.notes])
            return "passed" if len(sizes) > 1 else "one size", shown
    return skipped


def counted(counts):
    return counts.total() - counts["not built"] - counts["no example"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--opset", type=int, default=20)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    drawn = sorted(modeling_auto.MODEL_MAPPING_NAMES)
    random.Random(options.seed).shuffle(drawn)
    done = json.loads(options.log.read_text()) if options.log and options.log.exists() else {}
    counts = Counter()
    with onnxport.keep_worker():
        for model_type in options.only or drawn:
            if counted(counts) == options.count:
                break
            status, detail = done[model_type] = done.get(model_type) or outcome(model_type, options.opset)
            counts[status] += 1
            print(f"{model_type:28} {status:10} {' '.join(detail.split())[:400]}", flush=True)
            if options.log:
                options.log.write_text(json.dumps(done, indent=1))
    print(f"{counts['passed']} of {counted(counts)} passed. {dict(counts)}")


if __name__ == "__main__":
    main()
