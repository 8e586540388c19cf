"""Models in files that outlive library releases, and that run no code when they are opened."""

from fastml.persistence._archive import load_model, model_info, save_model
from fastml.persistence._training_rows import TrainingRowsWarning

__all__ = ["TrainingRowsWarning", "load_model", "model_info", "save_model"]
