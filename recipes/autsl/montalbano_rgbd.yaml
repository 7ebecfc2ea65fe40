description: The best AUTSL model on 40 frames cropped at the shoulders, on RGB and depth.
base: autsl/cnn_fpm_blstm_attention_rgbd
streams:
  rgb: {view: {fit: shoulders}}
  depth: {view: {fit: shoulders}}
sampling: {frames: 40}
train: {batch_size: 16, lr: 1.0e-4}
