"""Converts a small Keras model with tf2onnx, and saves TensorFlow's own answers for it.

usage: save_keras.py tests/fixtures
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers


def build():
    image = keras.Input((16, 16, 3))
    x = layers.Conv2D(6, 3, strides=2, padding="same")(layers.Rescaling(0.5, -0.1)(image))
    x = layers.ReLU(6.0)(layers.BatchNormalization()(x))
    y = layers.DepthwiseConv2D(3, activation="hard_swish")(layers.ZeroPadding2D(1)(x))
    gate = layers.Dense(6, activation="sigmoid")(layers.GlobalAveragePooling2D()(y))
    x = layers.Concatenate()([x + y * layers.Reshape((1, 1, 6))(gate), y])
    x = layers.AveragePooling2D(3, 2, padding="same")(layers.MaxPooling2D(3, 2, padding="same")(x))
    x = layers.Dropout(0.1)(layers.Dense(8, activation="relu")(layers.Flatten()(x)))
    return keras.Model(image, layers.Dense(5, activation="softmax")(x))


def main(out):
    keras.utils.set_random_seed(0)
    random, model = np.random.default_rng(0), build()
    model.set_weights([weight + random.uniform(0, 0.2, weight.shape) for weight in model.get_weights()])
    signature = [tf.TensorSpec((None, 16, 16, 3), tf.float32, name="image")]
    for opset in (9, 15):
        path = str(out / f"keras-{opset}.onnx")
        tf2onnx.convert.from_function(tf.function(model), signature, opset=opset, output_path=path)
    images = random.normal(size=(4, 16, 16, 3)).astype(np.float32)
    np.savez(
        out / "keras-answers.npz", images=images.transpose(0, 3, 1, 2).copy(), keras=np.asarray(model(images))
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
