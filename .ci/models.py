"""Downloads the two small models that the tests run, and writes them as GGUF files.

Usage: models.py FOLDER

llama.cpp's own converter needs PyTorch, which is a hundred times their size.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download


def download(name):
    folder = Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    return folder, json.loads((folder / "config.json").read_text())


def tensors(folder):
    """Yields each weight with its name, as 32-bit floats."""
    for name, tensor in safetensors.deserialize((folder / "model.safetensors").read_bytes()):
        if tensor["dtype"] == "BF16":
            values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view(np.float32)
        elif tensor["dtype"] == "F32":
            values = np.frombuffer(tensor["data"], np.float32)
        else:
            continue
        yield name, values.reshape(tensor["shape"])


def begin(path, architecture, config):
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    return writer


def finish(writer, architecture, config, weights):
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, values in weights:
        name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if values.ndim == 2 and name.startswith(("blk.", "token_embd.")):
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quants.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_chat_model(path):
    folder, config = download("HuggingFaceTB/SmolLM2-135M-Instruct")
    writer = begin(path, gguf.MODEL_ARCH.LLAMA, config)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

    def weights():
        heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
        for name, values in tensors(folder):
            # llama.cpp rotates neighbouring rows, where Transformers pairs a head's two halves.
            if count := heads.get(name.split(".")[-2]):
                values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            yield name, values

    finish(writer, gguf.MODEL_ARCH.LLAMA, config, weights())


def write_embedder(path):
    folder, config = download("sentence-transformers/all-MiniLM-L6-v2")
    writer = begin(path, gguf.MODEL_ARCH.BERT, config)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)

    def spell(token):
        """llama.cpp marks the start of a word, where WordPiece marks its continuation."""
        if token.startswith("##"):
            return token[2:]
        return token if is_special(token) else "\u2581" + token

    def is_special(token):
        return len(token) > 2 and token[0] == "[" and token[-1] == "]"

    tokens = (folder / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    writer.add_tokenizer_model("bert")
    writer.add_token_list([spell(t) for t in tokens])
    writer.add_token_types([gguf.TokenType.CONTROL if is_special(t) else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_type_count(config["type_vocab_size"])
    weights = ((name, values) for name, values in tensors(folder) if not name.startswith("pooler."))
    finish(writer, gguf.MODEL_ARCH.BERT, config, weights)


if __name__ == "__main__":
    write_chat_model(Path(sys.argv[1], "chat.gguf"))
    write_embedder(Path(sys.argv[1], "embedder.gguf"))
