def _process_kwargs_options(config: object, keywords: dict[str, dict[str, object]]) -> None:
    vars(config).update(keywords["options"])
