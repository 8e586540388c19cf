"""Models in files that outlive library releases, and that run no code when they are opened."""

from fastml.persistence._archive import load_model, model_info, save_model

__all__ = ["load_model", "model_info", "save_model"]
