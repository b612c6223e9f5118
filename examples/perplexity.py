"""Prints a W8A8 checkpoint's perplexity with the device's arithmetic, beside that of the float model it was made from.

python examples/perplexity.py my-w8a8-checkpoint HuggingFaceTB/SmolLM2-135M-Instruct some.txt --soc 910B3
"""

import argparse
import math
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import cubesim


def perplexity(model: torch.nn.Module, tokens: torch.Tensor, window: int) -> float:
    pieces = [piece for piece in tokens.split(window, dim=1) if piece.shape[1] > 1]
    with torch.inference_mode():
        loss = sum(model(piece, labels=piece).loss.item() * (piece.shape[1] - 1) for piece in pieces)
    return math.exp(loss / sum(piece.shape[1] - 1 for piece in pieces))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="the folder of the quantized model")
    parser.add_argument("original", help="the float model, by folder or by name")
    parser.add_argument("text", type=Path)
    parser.add_argument("--soc")
    parser.add_argument("--window", type=int, default=512, help="tokens in each pass")
    given = parser.parse_args()

    text = given.text.read_text(encoding="utf-8-sig")
    tokens = AutoTokenizer.from_pretrained(given.original)(text, return_tensors="pt").input_ids
    quantized = cubesim.load_model(given.checkpoint, soc=given.soc)
    original = AutoModelForCausalLM.from_pretrained(given.original, dtype=torch.float32)
    print(f"float {perplexity(original, tokens, given.window):.3f}")
    print(f"W8A8  {perplexity(quantized, tokens, given.window):.3f}")


if __name__ == "__main__":
    main()
