from minicl import Strategy, array_module


def sigmoid_loss(logits, y):
    """A binary cross-entropy for each class, summed over the classes."""
    xp, n = array_module(logits), len(y)
    onehot = y[:, None] == xp.arange(logits.shape[1])
    softplus = xp.maximum(logits, 0) + xp.log(1 + xp.exp(-abs(logits)))
    sigmoid = (1 + xp.tanh(logits / 2)) / 2
    return (softplus - onehot * logits).sum() / n, (sigmoid - onehot) / n


class SigmoidLoss(Strategy):
    def before_training(self, lesson):
        lesson.loss_function = sigmoid_loss
