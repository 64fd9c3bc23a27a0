"""Why a selector decides as it does: Shapley values, partial dependence, anomalies, distilled cuts."""
