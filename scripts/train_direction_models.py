"""Train the built-in direction models again, as must follow any change to the simulation or the features.

    nuscint atmospheric simulate --events data/genie_training_events.parquet --generated-flux power-law \
        --seed 1 -o training.h5
    python scripts/train_direction_models.py training.h5

No event is held back here: the packaged events are the test set, and they are not in that file.
"""

import sys

from nuscint.atmospheric import train
from nuscint.direction.models import BUILT_IN_FOLDER

if __name__ == "__main__":
    for name, method in (("default", "equivariant"), ("classical", "classical")):
        print(train(sys.argv[1:], BUILT_IN_FOLDER / name, method=method, test_share=0.0))
