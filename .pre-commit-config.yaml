# The hooks use the tools that `make test` pins in .venv.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: .venv/bin/ruff check --fix, language: system, types: [python]}
      - {id: format, name: format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: layers, name: layers, entry: .venv/bin/lint-imports, language: system, files: ^src/, pass_filenames: false}
      - id: no-data
        name: no audio, databases or weights
        entry: These belong under DVC, not in git.
        language: fail
        files: '(?i)\.(wav|flac|mp3|ogg|opus|m4a|webm|sph|db|npz|pt|safetensors)$'
