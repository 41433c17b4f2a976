"""What a sheet comes to: answers, verdicts and the steps that lead to them."""
