"""An ordinary program for vllm-ascend. It continues some prompts, and then profiles one more for two steps.

Usage: generate.py ENGINE_OPTIONS PROMPTS PROFILED_PROMPT, each as JSON
"""

import json
import sys
from pathlib import Path

from vllm import LLM, SamplingParams

if __name__ == "__main__":
    options, prompts, profiled = map(json.loads, sys.argv[1:])
    llm = LLM(**options, profiler_config={"profiler": "torch", "torch_profiler_dir": str(Path("profile").resolve())})
    sampling = [
        SamplingParams(max_tokens=8, logprobs=20, temperature=0),
        SamplingParams(max_tokens=5, logprobs=20, top_k=10, top_p=0.9, seed=1, repetition_penalty=1.1),
        SamplingParams(max_tokens=11, logprobs=20, temperature=0),
    ]
    answers = [each.outputs[0] for each in llm.generate([{"prompt_token_ids": each} for each in prompts], sampling)]
    steps = [[{token: each.logprob for token, each in step.items()} for step in answer.logprobs] for answer in answers]
    Path("answers.json").write_text(json.dumps([[list(a.token_ids), s] for a, s in zip(answers, steps, strict=True)]))

    llm.start_profile()
    llm.generate({"prompt_token_ids": profiled}, SamplingParams(max_tokens=2, temperature=0))
    llm.stop_profile()
