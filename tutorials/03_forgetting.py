# %% [markdown]
# # 3. Watching a network forget, and measuring it
#
# **Goals**
#
# - Train one network on five tasks in turn, and watch it lose the early ones.
# - Read an accuracy matrix and learning curves.
# - Compute AA, LA, AF and transfer, and see how one number alone can mislead.
# - Use joint training as the ceiling that a continual learner is measured against.
#
# **Time:** about 50 minutes with the exercises. It runs in about 20 seconds.
#
# It needs minicl installed: see `tutorials/README.md`, which covers Colab too.

# %% [markdown]
# ## Five tasks
#
# So far, every batch was a fair sample of all the data. In *continual learning* the data comes as a
# sequence of *tasks*. The network trains on one, loses access to it, and moves on to the next. At
# the end it is tested on them all.
#
# Our tasks are MNIST turned by five angles. To keep things quick, each has 4,000 training images
# and 1,000 test images.

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

from minicl import SGD, load_dataset, mlp, rotated

mnist = load_dataset("mnist").subset(4000)
mnist = replace(mnist, x_test=mnist.x_test[::10], y_test=mnist.y_test[::10])
tasks = rotated(mnist, angles=[0, 22.5, 45, 67.5, 90])
names = [task.name for task in tasks]
test_sets = [task.test_data() for task in tasks]  # each is x (N, 784) and y (N,)

_, panels = plt.subplots(1, 5, figsize=(7, 3.2), layout="constrained")
for axes, name, (x, _) in zip(panels, names, test_sets, strict=True):
    axes.imshow(x[[0, 3]].reshape(56, 28), cmap="gray_r")
    axes.set(title=name, xticks=[], yticks=[])
plt.show()

# %% [markdown]
# The labels are the same ten digits in every task, and the network is never told the angle. This
# *setting* is called **domain-incremental**. Tutorials 5 and 7 meet two others. Accuracies from
# different settings cannot be compared, so we print the setting beside them.
#
# ## The failure
#
# `learn` is the SGD loop of tutorial 2. We run it on the upright digits, and then on each of the
# other tasks with the same network. After every task we test on all five.
#
# **Predict.** The network will score nearly 90% on upright digits after the first task. What will
# it score on them after the last?

# %%
from minicl.nn import cross_entropy


def new_network(seed=0):
    return mlp(inputs=784, width=64, classes=10, seed=seed)


def learn(network, x, y, rng, epochs=3, batch_size=32):
    optimizer = SGD(lr=0.1)
    for _ in range(epochs):
        order = rng.permutation(len(x))
        for start in range(0, len(x), batch_size):
            rows = order[start : start + batch_size]
            logits, cache = network.forward(x[rows])
            _, dlogits = cross_entropy(logits, y[rows])
            optimizer.step(network.parameters(), network.param_grads(dlogits, cache))


def test_on_all(network):
    return [np.mean(network(x).argmax(axis=1) == y) for x, y in test_sets]


network, rng = new_network(), np.random.default_rng(0)
untrained = np.array(test_on_all(network))
rows, snapshots = [], []
for task in tasks:
    learn(network, *task.train_data(), rng)
    rows.append(test_on_all(network))
    snapshots.append(network.copy())  # for later
    print(f"after {task.name:>5}: {rows[-1][0]:.1%} on upright digits (domain-incremental)")
R = np.array(rows)

# %% [markdown]
# About 20%, where guessing gets 10%. This is *catastrophic forgetting*. Nothing is broken. The loss
# that we minimise mentions only the current task, so nothing asks the weights to stay useful for an
# earlier one.
#
# ## The accuracy matrix
#
# We have kept more than that one column. $R_{ij}$ is the test accuracy on task $j$ after training
# on task $i$. Almost every number in this course comes from this matrix.

# %%
from minicl.plotting import accuracy_heat_map

_, axes = plt.subplots(figsize=(5.6, 4.2), layout="constrained")
accuracy_heat_map(axes, R, names, "Test accuracy (%), domain-incremental")
plt.show()

# %% [markdown]
# Time runs downwards. A row is one moment, and a column is the life of one task.
#
# - **The diagonal** is each task just after it was learned. All five reach about 90%.
# - **Below it** are tasks of the past. Each fades with every further task.
# - **Above it** are tasks not yet seen. The next one is already far above chance, since it looks
#   much like the present one.
# - **The last row** is the network that we end up with.
#
# ## Three numbers
#
# With $T$ tasks, numbered from 1:
#
# | Name | Formula | Question |
# |---|---|---|
# | Learning accuracy | $\mathrm{LA} = \frac1T \sum_j R_{jj}$ | Could it learn each task? |
# | Average accuracy | $\mathrm{AA} = \frac1T \sum_j R_{Tj}$ | How good is it at the end? |
# | Average forgetting | $\mathrm{AF} = \frac1T \sum_j (R_{jj} - R_{Tj})$ | How much did it lose? |
#
# Split the last sum in two, and $\mathrm{AA} = \mathrm{LA} - \mathrm{AF}$. What you end with is
# what you learned, less what you forgot.

# %%
LA = np.diagonal(R).mean()
AA = R[-1].mean()
AF = (np.diagonal(R) - R[-1]).mean()
print(f"AA {AA:.1%}   AF {AF:.1%}   LA {LA:.1%}   (domain-incremental)")

# %% [markdown]
# ### Exercise 3.1
#
# Papers differ on what "forgetting" means, so check before you compare numbers. One variant
# measures each task's loss from the *best* accuracy that it had at any time since it was learned.
# The two differ when a later task improves an earlier one. Write this variant, as a mean over all
# $T$ tasks.


# %%
def forgetting_from_peak(R):
    """R is a (T, T) array. Accuracies from before a task was learned do not count."""
    raise NotImplementedError


# %%
from minicl.continual import peak_forgetting
from minicl.course import checking, expect

with checking("Exercise 3.1"):
    for example in (
        np.array([[0.6, 0.2, 0.1], [0.9, 0.8, 0.3], [0.5, 0.7, 0.9]]),
        np.array([[0.7, 0.9, 0.1], [0.5, 0.6, 0.8], [0.8, 0.3, 0.7]]),
    ):
        name = f"the forgetting of {example.tolist()}"
        expect(forgetting_from_peak(example), peak_forgetting(example), name)

# %% [markdown]
# <details><summary>Hint</summary>
#
# Task `j`'s accuracies from the time it was learned are `R[j:, j]`.
#
# </details>
#
# <details><summary>Solution</summary>
#
# ```python
# def forgetting_from_peak(R):
#     return np.mean([R[j:, j].max() - R[-1, j] for j in range(len(R))])
# ```
#
# </details>

# %% [markdown]
# ## Watching it happen
#
# `train_continually` is our loop over tasks, and returns the matrix with its metrics. It also takes
# *hooks*: objects that it calls at set moments of training. The hook `LearningCurves` tests on all
# tasks every few steps, so we can see between the rows of the matrix.
#
# **Predict.** Each task lasts 375 steps. Does an old task decay evenly over that time, or does most
# of the damage come early, or late?

# %%
from minicl import train_continually
from minicl.continual import LearningCurves

curves = LearningCurves(tasks, every=25)
result = train_continually(
    new_network(), tasks, SGD(lr=0.1), epochs=3, hooks=[curves], progress=False
)
print(result)
figure = curves.plot()

# %% [markdown]
# The table differs a little from ours, since minicl shuffles the batches differently.
#
# Each dotted line starts a new task. Follow the curve for 0°: the damage comes early. Of all that
# it loses, over half goes in the first thirds of the tasks. Those are also the steps in which the
# new task's accuracy climbs fastest. The same updates do the learning and the forgetting.
#
# ## Why it happens
#
# Put all the parameters in one vector $\theta$. The first task left it near the bottom of that
# task's loss, where the gradient is about 0 and the loss looks like the bowl of tutorial 2. If
# later training moves $\theta$ by $\Delta_i$ along the bowl's axis of curvature $\lambda_i$, then
#
# $$L_\text{old}(\theta + \Delta) \approx L_\text{old}(\theta) + \tfrac12 \sum_i \lambda_i
# \Delta_i^2.$$
#
# A short move is almost free, and a long one is not. But the new task has a bowl of its own, whose
# bottom lies elsewhere, and SGD feels only that one. We can look at both. Walk in a straight line
# from the weights that we saved after 0° to the final weights, and measure the losses on the way.
#
# **Predict.** Is there a point on the line that is good at both 0° and 90°?

# %%
start, end = snapshots[0].parameters(), snapshots[-1].parameters()
probe, shares, line_losses = new_network(), np.linspace(0, 1, 21), {"0°": [], "90°": []}
for share in shares:
    for key, param in probe.parameters().items():
        param[...] = start[key] + share * (end[key] - start[key])
    for name, losses in line_losses.items():
        x, y = test_sets[names.index(name)]
        losses.append(cross_entropy(probe(x), y)[0])

_, axes = plt.subplots(figsize=(6, 3.8), layout="constrained")
for name, losses in line_losses.items():
    axes.plot(shares, losses, color=f"C{names.index(name)}", label=name)
axes.set(xlabel="Share of the way from the weights after 0° to those after 90°")
axes.set(ylabel="Test loss", ylim=(0, None))
axes.legend(title="Tested on", loc="upper center")
plt.show()

# %% [markdown]
# Only a compromise. The loss at 0° starts flat and then climbs ever faster, as the formula says.
# Where the curves cross, both losses are at least double their best. Even so, that point has a much
# lower sum of the two than our final weights have. SGD had no reason to stop there.
#
# The picture suggests three remedies, and the course tries them all: move the weights less, above
# all in the steep directions; let different tasks move different weights; or put the old loss back
# into what SGD feels.
#
# ## Transfer
#
# What one task does to another is called *transfer*, and it has two directions.
#
# *Backward transfer* is what later tasks did to earlier ones. *Forward transfer* is what earlier
# tasks taught about the next one before it was trained on, compared with the accuracy $u_j$ of the
# untrained network:
#
# $$\mathrm{BWT} = \frac{1}{T-1} \sum_{j < T} (R_{Tj} - R_{jj}), \qquad
# \mathrm{FWT} = \frac{1}{T-1} \sum_{j > 1} (R_{j-1,\,j} - u_j).$$
#
# BWT is AF with the sign changed, and without the last task, which has had no time to be forgotten.

# %%
from minicl.continual import backward_transfer, forward_transfer

BWT = (R[-1] - np.diagonal(R))[:-1].mean()
FWT = (np.diagonal(R, offset=1) - untrained[1:]).mean()
print(f"ours:     BWT {BWT:+.1%}   FWT {FWT:+.1%}   (domain-incremental)")
print(f"minicl's: BWT {backward_transfer(R):+.1%}   FWT {forward_transfer(R, untrained):+.1%}")

# %% [markdown]
# Transfer depends on how the tasks are related. In *permuted* MNIST, each task after the first
# shuffles the 784 pixels in a fixed way of its own. A person could not read the result. Our network
# has no notion of neighbouring pixels, so it finds each task as easy as the first.
#
# **Predict.** These tasks are far less alike than the rotations. What happens to forward transfer?
# Is there more forgetting, or less?

# %%
from minicl import permuted

shuffled = train_continually(new_network(), permuted(mnist), SGD(lr=0.1), epochs=3, progress=False)

_, panels = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
for axes, (title, run) in zip(panels, [("rotated", result), ("permuted", shuffled)], strict=True):
    accuracy_heat_map(axes, run.accuracy, run.tasks, f"{title}: accuracy (%), domain-incremental")
    print(f"{title:9} FWT {run.all_metrics['FWT']:+6.1%}   {run.summary}")
plt.show()

# %% [markdown]
# Forward transfer is gone: above the diagonal, everything is near chance. Yet the network forgets
# *less* than half as much. Being unlike is not the same as being in conflict. A likely reason is
# that rotated digits put their ink on the same central pixels and want different things from those
# pixels' weights, while each permutation scatters the ink elsewhere. Either way, a result on one
# benchmark may not carry over to another.
#
# ## How to get zero forgetting
#
# Back to rotations. Forgetting comes from moving the weights, so let us move them less.
#
# **Predict.** As the learning rate falls from 0.1 to 0.001, what happens to AF? And to AA?

# %%
rates = [0.001, 0.003, 0.01, 0.03, 0.1]
by_rate = {
    lr: train_continually(new_network(), tasks, SGD(lr), epochs=3, progress=False).metrics
    for lr in rates
}

_, axes = plt.subplots(figsize=(6.5, 4), layout="constrained")
for key, label in [("LA", "LA (learned)"), ("AA", "AA (kept)"), ("AF", "AF (forgotten)")]:
    axes.semilogx(rates, [100 * by_rate[lr][key] for lr in rates], "o-", label=label)
axes.axhline(0, color="grey", linewidth=0.8)
axes.set(xlabel="Learning rate", ylabel="Percent", title="Rotated MNIST, domain-incremental")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# At 0.001, forgetting is *negative*. By AF alone, we have solved continual learning. But this
# network has the worst AA of the five. It learned so little of each task that later ones could
# still improve on it.
#
# The best AA lies at a rate in between. This tension is known as *stability against plasticity*: a
# network must change in order to learn, and must stay the same in order to remember. **Never report
# AF without LA or AA.**
#
# ### Exercise 3.2
#
# AA can mislead too. Make up two accuracy matrices for three tasks, both with an AA of 0.6. The
# first learner forgets nothing (AF = 0), and the second forgets a lot (AF = 0.3).


# %%
def same_ending():
    """(steady, forgetful): two (3, 3) arrays of accuracies from 0 to 1."""
    raise NotImplementedError


# %%
from minicl.continual import average_accuracy, average_forgetting

with checking("Exercise 3.2"):
    steady, forgetful = map(np.array, same_ending())
    for name, matrix, wanted in [("steady", steady, 0.0), ("forgetful", forgetful, 0.3)]:
        assert matrix.shape == (3, 3), f"{name} has shape {matrix.shape}, not (3, 3)"
        assert matrix.min() >= 0 and matrix.max() <= 1, f"{name} has an accuracy outside 0 to 1"
        expect(average_accuracy(matrix), 0.6, f"{name}'s AA")
        expect(average_forgetting(matrix), wanted, f"{name}'s AF")

# %% [markdown]
# <details><summary>Hint</summary>
#
# Only the diagonal and the last row count. What must each LA be? The bottom right entry belongs to
# both.
#
# </details>
#
# <details><summary>Solution</summary>
#
# ```python
# def same_ending():
#     steady = np.array([[0.6, 0.1, 0.1], [0.6, 0.6, 0.1], [0.6, 0.6, 0.6]])
#     forgetful = np.array([[0.9, 0.1, 0.1], [0.6, 0.9, 0.1], [0.3, 0.6, 0.9]])
#     return steady, forgetful
# ```
#
# </details>

# %% [markdown]
# ## The ceiling
#
# There is an excuse that we have not ruled out. Perhaps 64 units cannot hold five tasks, and
# something had to go. To find out, break the rule of continual learning: pool all five training
# sets, shuffle them, and train a fresh network. This is *joint training*, and its mean test
# accuracy is JA. With the same epochs it sees the same images equally often, in the same number of
# steps. Only their order differs.
#
# **Predict.** Will JA be nearer to our AA, or to our LA?

# %%
x_all, y_all = (np.concatenate(part) for part in zip(*(t.train_data() for t in tasks), strict=True))
joint_network = new_network()
learn(joint_network, x_all, y_all, np.random.default_rng(0))
joint_row = np.array(test_on_all(joint_network))

_, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
axes.bar(np.arange(5) - 0.2, 100 * R[-1], 0.4, label=f"in turn: AA {AA:.0%}")
axes.bar(np.arange(5) + 0.2, 100 * joint_row, 0.4, label=f"jointly: JA {joint_row.mean():.0%}")
axes.set_xticks(range(5), names)
axes.set(xlabel="Tested on", ylabel="Final accuracy (%)", ylim=(0, 100))
axes.set_title("Rotated MNIST, domain-incremental")
axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# JA is within a few points of LA. So weights that serve all five tasks exist, and SGD can find
# them. The order of the data alone cost about 30 points.
#
# This gives every later experiment two baselines. Plain training in turn, often called *naive* or
# *fine-tuning*, is what a remedy has to beat. Joint training is what it aims for. It is a ceiling
# in practice, though not by any theorem.
#
# Before believing a gap, compare it with the noise. The seed sets the initial weights and the order
# of the batches, so we repeat both runs with three seeds. `train_jointly` returns JA.

# %%
from minicl import train_jointly

by_seed = []
for seed in range(3):
    options = {"epochs": 3, "seed": seed, "progress": False}
    run = train_continually(new_network(seed), tasks, SGD(lr=0.1), **options)
    run.joint_accuracy = train_jointly(new_network(seed), tasks, SGD(lr=0.1), **options)
    by_seed.append(run.metrics)
    print(f"seed {seed}: {run.summary}")

for key in ("AA", "JA"):
    percent = [100 * metrics[key] for metrics in by_seed]
    print(f"{key} {np.mean(percent):.1f} ± {np.std(percent, ddof=1):.1f} (mean ± SD)")

# %% [markdown]
# The seeds differ by a few points at most, so a gap of 30 is real. But a remedy that gained one
# point on one seed would have shown nothing.
#
# These runs are small. `docs/reproduction.md` has the results on all of MNIST, and
# `minicl reproduce table1a --max-width 512` runs the narrower networks among them.
#
# ## A question
#
# Suppose that the same five tasks came in the order 0°, 90°, 22.5°, 67.5°, 45°. Use the accuracy
# matrix to argue what would happen to AA, LA, FWT and JA. Then change `angles` and see. If AA rose,
# would it be fair to say that the network had become better at remembering?
#
# **Next:** tutorial 4 tries the simplest remedy of all, a wider network.
