from fastml._core.reference._nipals import DeflatedRows as DeflatedRows
from fastml._core.reference._nipals import nipals_component as nipals_component
