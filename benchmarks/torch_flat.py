"""The flat transformer from stock PyTorch layers, run eagerly, as a baseline for speed."""

import numpy as np
import torch
from torch import nn

from firstcause.models.flat import FlatPrompts, FlatTransformer


class TorchFlat(nn.Module):
    """The same function as `like`, starting from the same weights."""

    def __init__(self, like: FlatTransformer) -> None:
        super().__init__()
        shape = like.architecture
        width, hidden = like.first.up.shape
        layer = nn.TransformerEncoderLayer(
            width, 1, hidden, dropout=0.0, batch_first=True, norm_first=True, bias=False
        )
        self.query_token = shape.states
        self.token = nn.Embedding(shape.states + 1, width)
        self.position = nn.Parameter(torch.empty(like.position.shape))
        self.encoder = nn.TransformerEncoder(
            layer, 2, norm=nn.LayerNorm(width, bias=False), enable_nested_tensor=False
        )
        self.head = nn.Linear(width, shape.states)
        self.mask = nn.Transformer.generate_square_subsequent_mask(len(like.position))

        weights = {
            "token.weight": like.token,
            "position": like.position,
            "encoder.norm.weight": like.final_gain,
            "head.weight": like.head.T,
            "head.bias": like.bias,
        }
        for number, ours in enumerate((like.first, like.second)):
            for name, array in {
                "self_attn.in_proj_weight": np.hstack([ours.query, ours.key, ours.value]).T,
                "self_attn.out_proj.weight": ours.output.T,
                "linear1.weight": ours.up.T,
                "linear2.weight": ours.down.T,
                "norm1.weight": ours.attention_gain,
                "norm2.weight": ours.mlp_gain,
            }.items():
                weights[f"encoder.layers.{number}.{name}"] = array
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def forward(self, prompts: FlatPrompts) -> torch.Tensor:
        """Logits with one row for each pair of a context and one of its queries."""
        contexts, queries, columns = prompts.queries.shape
        context = prompts.context.reshape(contexts, -1).repeat(queries, axis=0)
        tokens = torch.tensor(np.hstack([context, prompts.queries.reshape(-1, columns)])).long()
        tokens[:, -1] = self.query_token
        states = self.encoder(self.token(tokens) + self.position, self.mask, is_causal=True)
        logits: torch.Tensor = self.head(states[:, -1])
        return logits


class TorchTraining:
    """Adam on Eq. 1."""

    def __init__(self, like: FlatTransformer, rate: float) -> None:
        torch.set_num_threads(1)
        self.model = TorchFlat(like)
        self._optimizer = torch.optim.Adam(self.model.parameters(), rate)

    def step(self, prompts: FlatPrompts) -> float:
        answers = torch.tensor(prompts.queries[..., -1].ravel()).long()
        self._optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(prompts), answers)
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimizer.step()
        return loss.item()

    def predict(self, prompts: FlatPrompts) -> np.ndarray:
        """Probabilities with axes context, query, state."""
        with torch.no_grad():
            chances: np.ndarray = self.model(prompts).softmax(dim=-1).double().numpy()
        return chances.reshape(*prompts.queries.shape[:2], -1)
