"""The layers between a frozen encoder's states and the head: in torch to learn, and in numpy to predict."""
