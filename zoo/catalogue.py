"""The built-in parts as (name, class, kinds, summary), so that listing them imports nothing."""

# fmt: off
BUILT_IN: dict[str, list[tuple[str, str, str, str]]] = {
    "view": [
        ("frames", "views.frames:Frames", "images", "Square RGB or depth frames"),
        ("keypoints", "views.keypoints:Keypoints", "graphs",
         "Normalised joints, with hand shapes, bones and motion"),
    ],
    "backbone": [
        ("timm", "models.backbones.timm:Timm", "images", "Any timm network, frozen in part or not"),
        ("convnet", "models.backbones.convnet:ConvNet", "images",
         "A small CNN, trained from scratch"),
        ("conv_transformer", "models.backbones.conv_transformer:ConvTransformer", "graphs vectors",
         "Temporal convolutions, then self-attention"),
        ("flatten", "models.backbones.flatten:Flatten", "graphs vectors",
         "Passes each frame to the head as one vector"),
    ],
    "neck": [
        ("change", "models.necks:Change", "images",
         "Keeps what changes within a clip, and where it does"),
    ],
    "fusion": [
        ("concat", "models.fusion:Concat", "", "Joins the streams' features frame by frame"),
    ],
    "head": [
        ("pool", "models.heads.pooling:Pool", "", "Mean, maximum or attention over the frames"),
        ("lstm", "models.heads.recurrent:LSTM", "", "LSTM, one-way or bidirectional"),
        ("gru", "models.heads.recurrent:GRU", "", "GRU, one-way or bidirectional"),
    ],
    "producer": [
        ("mediapipe", "data.producers.pose:MediaPipe", "pose", "Body, hands and face from video"),
    ],
    "objective": [
        ("clip", "models.objectives:PerClip", "", "Cross-entropy on whole clips"),
    ],
}
