"""A small PyTorch image classifier with random weights.

onnxport convert examples/classifier.py:build -o classifier.onnx --dynamic images:0=batch
"""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self, classes=10):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(16, 32, 3, stride=2),
            nn.GELU(),
        )
        self.head = nn.Linear(32, classes)

    def forward(self, images):
        return {"logits": self.head(self.features(images).mean((2, 3)))}


def build():
    torch.manual_seed(0)
    return Classifier().eval(), torch.randn(2, 3, 32, 32)
