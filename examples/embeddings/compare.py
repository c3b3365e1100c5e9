"""Compares the lines that `embed` prints with ONNX Runtime's embeddings of the same tokens."""

import json
import sys

import numpy as np
import onnxruntime

TOLERANCE = 1e-4


def main(model: str) -> None:
    session, differences = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]), []
    for line in map(json.loads, sys.stdin):
        ids = np.array([line["tokens"]], np.int64)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, feeds)[0][0].mean(0)
        differences.append(np.abs(mean / np.linalg.norm(mean) - line["embedding"]).max())
    print(f"{len(differences)} sentences, largest difference {np.max(differences):.1e}")
    sys.exit(not np.max(differences) <= TOLERANCE)


if __name__ == "__main__":
    main(*sys.argv[1:])
